import "./models.css";
import "./classes.css";
import { drawOverlays } from "../review/overlays";

drawOverlays(document);
