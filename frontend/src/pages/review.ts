// The review queue, the contact sheet, the frame browser and a frame's history.
import "../review/pictures.css";
import "../review/pages.css";
import { watchChoices } from "../review/choosing";
import { Desk } from "../review/desk";
import { equaliseWith } from "../review/films";
import { pressOnKeys } from "../review/keys";
import { drawOverlays, hideOverlaysWith } from "../review/overlays";
import { Zoom } from "../review/zoom";

drawOverlays(document);
pressOnKeys();
const find = (selector: string) => document.querySelector<HTMLElement>(selector);
const [hide, desk, choosing, zoomed] = ["#hide", "#desk", "[data-choosing]", "[data-zoom]"].map(find);
if (hide) hideOverlaysWith(hide);
const equalise = find("#equalise");
if (equalise) equaliseWith(equalise);
if (desk) new Desk(desk);
if (choosing) watchChoices(choosing);
if (zoomed) new Zoom(zoomed);
