/** Everything that a key or a button does. The help is made from this. */
import type { Editor } from "./editor";
import { clamp } from "./geometry";
import type { Command, Commands } from "./keys";
import { LAST_DIGIT } from "./panels/label-list";
import { peek, showProtocol } from "./panels/questions";
import { PLAIN_VIEW, type ToolName } from "./settings";
import type { Shape } from "./shapes";
import { hasNeighbours } from "./task";
import type { Workbench } from "./workbench";

const ZOOM_STEP = 1.4;
const BRUSH_STEP = 1.25;
const NEXT_VIEW = { "": "surface", surface: "section", section: "" } as const;

export function commandsOf(editor: Editor): Commands {
  const { page, flow, queue } = editor;
  const { settings, stage } = page;

  const always = (does: string, keys: string[], run: Command["run"], more: Partial<Command> = {}): Command => ({
    does,
    keys,
    run,
    ...more,
  });
  const editing = (
    does: string,
    keys: string[],
    act: (bench: Workbench, key?: string) => unknown,
    when = (_: Workbench) => true,
  ): Command => ({
    does,
    keys,
    run: (key) => act(page.bench!, key),
    isPossible: () => page.isEditable && when(page.bench!),
  });
  const onShape = (does: string, keys: string[], act: (shape: Shape, bench: Workbench) => unknown) =>
    editing(
      does,
      keys,
      (bench) => act(bench.drawing.current!, bench),
      ({ drawing }) => drawing.current !== undefined,
    );
  const moving = (does: string, keys: string[], run: Command["run"], when = () => true) =>
    always(does, keys, run, { isPossible: () => page.task !== undefined && when() });
  const carrying = (does: string, key: string, direction: "forward" | "backward") =>
    moving(
      does,
      [key],
      () => editor.carry(direction),
      () => queue !== undefined && hasNeighbours(page.task!.frame),
    );
  const stepping = (does: string, key: string, direction: 1 | -1) =>
    lasting(
      moving(
        does,
        [key],
        () => editor.step(direction),
        () => queue !== undefined,
      ),
    );
  const lasting = (command: Command): Command => ({ ...command, outlastsFrame: true });
  const tool = (name: ToolName, does: string, key: string) =>
    always(does, [key], () => page.bench?.use(name), { isOn: () => settings.tool === name });
  const setting = (name: "takesAway" | "fill", value: boolean, does: string) =>
    always(does, [], () => (settings[name] = value), { isOn: () => settings[name] === value });
  const flip = (name: "takesAway" | "fill" | "confine", does: string, key: string) =>
    always(does, [key], () => (settings[name] = !settings[name]));
  const resize = (factor: number) =>
    (settings.brush = clamp(Math[factor > 1 ? "ceil" : "floor"](settings.brush * factor), 2, 200));
  const repeats = true;
  const toggle = (name: "clahe" | "findings", does: string, key: string) =>
    always(does, [key], () => (settings[name] = !settings[name]), { isOn: () => settings[name] });
  const radiographs: Commands = {
    Radiographs: {
      window: tool("window", "Drag to set the window and level", "I"),
      fitWindow: moving(
        "Fit the window to what is in view",
        ["Shift+A"],
        () => page.lightbox!.fitWindowTo(stage.view.visible),
        () => Boolean(page.lightbox?.hasLevels),
      ),
      clahe: toggle("clahe", "CLAHE: local contrast", "Shift+C"),
      findings: toggle("findings", "The model's heat map and confidence", "Shift+H"),
    },
  };

  return {
    Tools: {
      clicks: tool("clicks", "SAM clicks and boxes", "S"),
      brush: tool("brush", "Brush", "B"),
      eraser: tool("eraser", "Eraser", "E"),
      polygon: tool("polygon", "Polygon", "G"),
      freehand: tool("freehand", "Freehand outline", "R"),
      select: tool("select", "Select and pan", "A"),
      add: setting("takesAway", false, "Add to the shape"),
      takeAway: setting("takesAway", true, "Take from the shape, as the right button does"),
      swap: flip("takesAway", "Switch Add and Remove", "X"),
      cycle: editing(
        "SAM's next mask",
        ["M"],
        ({ prompter }) => prompter.cycle(),
        ({ drawing }) => drawing.current?.prompt !== undefined,
      ),
      smaller: always("Smaller brush", ["["], () => resize(1 / BRUSH_STEP), { repeats }),
      larger: always("Larger brush", ["]"], () => resize(BRUSH_STEP), { repeats }),
    },
    Shapes: {
      label: lasting(
        editing(
          "Start a shape with a label",
          Array.from({ length: LAST_DIGIT }, (_, index) => String(index + 1)),
          (bench, key) => {
            const label = bench.drawing.labels.find(({ index }) => String(index) === key);
            if (label) bench.choose(label);
          },
        ),
      ),
      finish: lasting(editing("Finish the shape", ["N"], (bench) => bench.choose(bench.drawing.label))),
      cancel: editing("Cancel the stroke or clicks", ["Esc"], (bench) => bench.cancel()),
      nextShape: editing("Select the next shape", ["W"], (bench) => bench.selectNext()),
      view: onShape("Surface or section view", ["V"], (shape, { drawing, frame }) => {
        const hasView = drawing.labelOf(shape).is_stone && !frame.radiograph;
        if (hasView) drawing.put({ ...shape, view: NEXT_VIEW[shape.view] });
      }),
      confine: flip("confine", "Keep inside the papilla", "C"),
      lock: onShape("Lock the shape", ["L"], ({ number }, { drawing }) => drawing.toggleLock(number)),
      remove: onShape("Delete the shape", ["Delete", "Backspace"], (shape, { drawing }) => drawing.remove(shape)),
      clear: editing(
        "Delete all shapes",
        ["Shift+X"],
        (bench) => bench.clear(),
        ({ drawing }) => drawing.shapes.some(({ number }) => !drawing.locked.has(number)),
      ),
      undo: {
        ...editing(
          "Undo",
          ["Ctrl+Z"],
          (bench) => bench.undo(),
          (bench) => bench.canUndo,
        ),
        repeats,
      },
      redo: {
        ...editing(
          "Redo",
          ["Ctrl+Shift+Z", "Ctrl+Y"],
          (bench) => bench.redo(),
          ({ drawing }) => drawing.history.canRedo,
        ),
        repeats,
      },
    },
    Display: {
      hide: always("Hide the shape, or all", ["H"], () => page.bench?.hide()),
      fill: setting("fill", true, "Fill the shapes"),
      outline: setting("fill", false, "Show outlines only"),
      flipFill: flip("fill", "Fill or outline", "O"),
      resetTone: always("Show the picture as it came", ["Shift+R"], () => Object.assign(settings, PLAIN_VIEW)),
      zoomIn: always("Zoom in", ["+", "="], () => stage.zoom(ZOOM_STEP), { repeats }),
      zoomOut: always("Zoom out", ["-"], () => stage.zoom(1 / ZOOM_STEP), { repeats }),
      fit: always("Fit the frame", ["0"], () => stage.fit()),
      protocol: always("Tracing protocol", ["P"], () => showProtocol("P")),
      help: always("Keys and mouse", ["?"], () => peek("#help", "?")),
    },
    ...("radiographs" in page.root.dataset ? radiographs : {}),
    Frame: {
      // Enter first closes an open polygon, as people expect of it.
      submit: moving(
        "Submit, and open the next",
        ["Enter"],
        (key) => (key && page.bench!.finishGesture()) || editor.submit(),
      ),
      nothing: editing("Nothing here", ["Q"], () => editor.markEmpty()),
      unusable: editing("Unusable", ["U"], () => editor.markUnusable()),
      skip: editing("Skip", ["K"], () => editor.exchange(() => flow.skip())),
      back: always("Back to the last frame", ["Z"], () => editor.exchange(() => queue!.open(queue!.last!)), {
        isPossible: () => queue?.last !== undefined && queue.last !== page.task?.frame.id,
        outlastsFrame: true,
      }),
      takeBack: moving(
        "Take back from review and edit",
        [],
        () => editor.exchange(() => queue!.takeBack()),
        () => editor.canTakeBack,
      ),
    },
    Video: {
      following: stepping("Next frame", "F", 1),
      previous: stepping("Previous frame", "D", -1),
      player: moving(
        "Play, and add any frame",
        ["T"],
        () => editor.play(),
        () => queue !== undefined && page.task!.frame.moving,
      ),
      carry: carrying("Carry shapes forward", "Ctrl+B", "forward"),
      carryBack: carrying("Carry shapes back", "Shift+B", "backward"),
      accept: editing(
        "Accept carried shapes",
        ["Y"],
        () => editor.acceptSuggestions(),
        () => page.suggestions!.shapes.length > 0,
      ),
      dismiss: editing("Dismiss carried shapes", [], () => page.suggestions!.dismiss()),
    },
  };
}
