import { Editor } from "../editor/editor";
import "./editor.css";

void new Editor().start();
