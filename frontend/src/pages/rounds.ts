import "./rounds.css";
