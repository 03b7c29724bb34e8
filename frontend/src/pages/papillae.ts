// The papilla report. The marking page and the cohort use only the styles.
import "./papillae.css";
import { drawOverlays, hideOverlaysWith } from "../review/overlays";

drawOverlays(document);
const hide = document.querySelector<HTMLElement>("#hide");
if (hide) hideOverlaysWith(hide);
document.querySelector("#print")?.addEventListener("click", () => print());
