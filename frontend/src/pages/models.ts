import "./models.css";
