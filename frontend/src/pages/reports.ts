// The home page and a study's overview.
import "./reports.css";
