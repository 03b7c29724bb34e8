// The upload form: it declares a batch's files, sends them, and starts the import. A batch's page uses it to resume.
import "./upload.css";
import { type Chosen, fromDrop, fromInput, patientFolders } from "../uploads/choosing";
import { type Slot, sendAll } from "../uploads/sending";

interface Batch {
  page: string;
  url: string;
  uploads: Slot[];
}

const form = document.querySelector<HTMLFormElement>("#upload")!;
const part = <T extends HTMLElement>(name: string) => form.querySelector<T>(`[data-part="${name}"]`)!;
const headers = { "X-CSRFToken": String(new FormData(form).get("csrfmiddlewaretoken")) };
const chosen: Chosen = new Map();
let batchUrl = form.dataset.batch;
let sending = false;

const count = (number: number, noun: string) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const some = (names: string[]) => names.slice(0, 6).join(", ") + (names.length > 6 ? ", …" : "");
const sum = (numbers: number[]) => numbers.reduce((total, number) => total + number, 0);

function size(bytes: number): string {
  return bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MB` : `${(bytes / 2 ** 30).toFixed(2)} GB`;
}

function complain(message: string): void {
  part("error").textContent = message;
  part("error").hidden = !message;
}

function choose(more: Chosen): void {
  for (const [name, file] of more) chosen.set(name.normalize("NFC"), file);
  const names = [...chosen.keys()];
  const bytes = sum(Array.from(chosen.values(), (file) => file.size));
  part("chosen").hidden = !chosen.size;
  part("total").textContent = `${count(chosen.size, "file")}, ${size(bytes)}`;
  part("names").textContent = some([...new Set(names.map((name) => name.replace(/\/.*/s, "/")))]);
  const folders = patientFolders(names);
  for (const note of form.querySelectorAll("[data-part=folders]"))
    note.textContent = folders.length ? `${count(folders.length, "patient")}: ${some(folders)}` : "";
  complain("");
  if (batchUrl && chosen.size) return begin(false);
  const isUnanswered = form.who.value === "one" && !form.patient.value;
  if (isUnanswered && names.some((name) => /(^|\/)frames\.(csv|tsv|xlsx)$/i.test(name))) form.who.value = "listed";
}

async function call<T>(url: string, body?: object): Promise<T> {
  const post = { method: "POST", headers: { ...headers, "Content-Type": "application/json" } };
  const response = await fetch(url, body && { ...post, body: JSON.stringify(body) });
  const answer = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  if (!response.ok) throw new Error(answer.detail ?? JSON.stringify(answer));
  return answer;
}

function choices(): object {
  const { who, patient, procedure, allow_grey } = Object.fromEntries(new FormData(form));
  const patient_folders = who === "codes" || who === "private" ? who : "";
  const others = { patient_folders, patient_prefix: who === "prefix", allow_grey: Boolean(allow_grey) };
  if (who !== "one") return { patient: "", procedure: "", ...others };
  if (!String(patient).trim()) throw new Error("Give the patient's study code, or say where the patients are named.");
  return { patient, procedure, ...others };
}

function setSending(now: boolean): void {
  sending = part<HTMLFieldSetElement>("inputs").disabled = part<HTMLFieldSetElement>("actions").disabled = now;
}

async function sendMissing(slots: Slot[]): Promise<void> {
  const queue: [Slot, File][] = [];
  const absent: string[] = [];
  for (const slot of slots.filter(({ received, size }) => received < size)) {
    const file = chosen.get(slot.name);
    // The rest of another file must never be joined to the start of this one.
    if (file?.size === slot.size && file.lastModified === slot.modified) queue.push([slot, file]);
    else absent.push(slot.name);
  }
  const total = sum(slots.map((slot) => slot.size));
  let sent = sum(slots.map((slot) => slot.received));
  let whole = slots.length - queue.length - absent.length;
  const progress = (bytes: number, files = 0) => {
    [sent, whole] = [sent + bytes, whole + files];
    part<HTMLProgressElement>("bar").value = sent / (total || 1);
    part("status").textContent = `${size(sent)} of ${size(total)} sent, ${count(whole, "whole file")}`;
  };
  const interrupted = () => (part("status").textContent = "The connection is lost. Waiting for it to come back…");
  part("progress").hidden = false;
  progress(0);

  const failed = await sendAll(queue, headers, { progress, interrupted });
  if (failed.length) throw new Error(`Could not send ${count(failed.length, "file")}. ${failed[0]} Reload to go on.`);
  if (absent.length) throw new Error(`Still to send: ${some(absent)}. Choose the same, unchanged files as before.`);
}

async function upload(withoutUnfinished: boolean): Promise<void> {
  if (!batchUrl && !chosen.size) throw new Error("Choose files or a folder first.");
  const asked = choices();
  setSending(true);
  const files = Array.from(chosen, ([name, file]) => ({ name, size: file.size, modified: file.lastModified }));
  const batch = await (batchUrl ? call<Batch>(batchUrl) : call<Batch>(form.dataset.create!, { ...asked, files }));
  batchUrl = batch.url;
  // A reload now opens the batch's own page, which resumes.
  history.replaceState(null, "", batch.page);
  if (!withoutUnfinished) await sendMissing(batch.uploads);
  await call(`${batch.url}start/`, { ...asked, without_unfinished: withoutUnfinished });
  sending = false;
  location.reload();
}

function begin(withoutUnfinished: boolean): void {
  complain("");
  upload(withoutUnfinished).catch((error: Error) => {
    setSending(false);
    complain(error.message);
  });
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  begin(false);
});

form.querySelector("[data-part=without-unfinished]")?.addEventListener("click", () => {
  if (confirm("The parts of the unfinished files that have arrived will be deleted. Go on?")) begin(true);
});

for (const input of form.querySelectorAll<HTMLInputElement>("input[type=file]")) {
  input.addEventListener("change", () => {
    choose(fromInput(input));
    input.value = "";
  });
}

part("clear").addEventListener("click", () => {
  chosen.clear();
  choose(chosen);
});

// The whole page takes drops: a near miss would otherwise open the file in place of the page.
for (const type of ["dragover", "dragleave", "drop"] as const) {
  document.addEventListener(type, (event) => {
    event.preventDefault();
    part("zone").classList.toggle("over", type === "dragover");
    if (type === "drop" && !sending) fromDrop(event.dataTransfer!).then(choose, (error) => complain(error.message));
  });
}

window.addEventListener("beforeunload", (event) => {
  if (sending) event.preventDefault();
});
