import { Clip } from "./clip.js";
import { holdings, views } from "./result.js";

const MODES = {
  enroll: {
    action: "Enrol",
    purpose: "Add a voice to the gallery. Twenty seconds of speech or more is best.",
    named: true,
    clips: { files: "Their voice" },
  },
  verify: {
    action: "Verify",
    purpose: "Check that a voice is who it claims to be.",
    named: true,
    clips: { file: "The voice in question" },
  },
  identify: {
    action: "Identify",
    purpose: "Find out whether a voice is anyone in the gallery.",
    clips: { file: "The voice in question" },
  },
  compare: {
    action: "Compare",
    purpose: "Weigh the evidence that two recordings are of one speaker. Nothing is stored.",
    clips: { first: "The known voice", second: "The voice in question" },
  },
};

const $ = (id) => document.getElementById(id);
const mode = () => $("task").elements.mode.value;
const clips = [new Clip($("clips"), clear), new Clip($("clips"), clear)];
let question = 0; // counts changes to the form, so that a late reply is not shown for another

async function call(method, path, body) {
  const headers = { Authorization: `Bearer ${sessionStorage.token}` };
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw new Error("The service does not answer. Is it still running?");
  });
  const reply = await response.json().catch(() => ({ detail: response.statusText }));
  if (response.status === 401) lock();
  if (!response.ok) throw new Error(reply.detail, { cause: response.status });
  return reply;
}

function lock() {
  [$("unlock").hidden, $("desk").hidden] = [false, true];
  $("token").focus();
}

async function unlock(token) {
  sessionStorage.token = token;
  try {
    const { model, limits } = await call("GET", "info");
    for (const clip of clips) {
      Object.assign(clip, { mostSeconds: limits.seconds, mostBytes: limits.upload_mb * 1e6 });
    }
    $("model").textContent = `Model: ${model.name}, trained on ${model.trained_on}; ${model.calibration}.`;
    await listSpeakers();
    [$("unlock").hidden, $("desk").hidden] = [true, false];
  } catch (error) {
    lock();
    $("refused").textContent = error.cause === 401 ? "That token is wrong." : error.message;
  }
}

function clear() {
  question += 1;
  $("result").replaceChildren();
  $("problem").textContent = "";
  $("force").hidden = true;
}

function complain(error) {
  $("problem").textContent = error.message;
  $("force").hidden = error.cause !== 409;
}

function showMode() {
  const { action, purpose, named, clips: titles } = MODES[mode()];
  $("submit").textContent = action;
  $("purpose").textContent = purpose;
  $("naming").hidden = $("name").disabled = !named;
  clips.forEach((clip, i) => (clip.title = Object.values(titles)[i]));
  clear();
}

async function listSpeakers() {
  const { speakers } = await call("GET", "speakers");
  $("count").textContent = speakers.length || "";
  $("names").replaceChildren(...speakers.map(({ name }) => new Option(name, name)));
  $("speakers").replaceChildren(...speakers.map((speaker) => {
    const row = $("speaker").content.cloneNode(true);
    row.querySelector("bdi").textContent = speaker.name;
    row.querySelector("p").textContent = holdings(speaker);
    row.querySelector("button").ariaLabel = `Forget ${speaker.name}`;
    row.querySelector("button").onclick = () => forget(speaker.name).catch(complain);
    return row;
  }));
}

async function forget(name) {
  if (!confirm(`Erase ${name} from the gallery?`)) return;
  await call("DELETE", `speakers?${new URLSearchParams({ name })}`);
  clear();
  await listSpeakers();
}

async function submit(force) {
  clips.forEach((clip) => clip.stop());
  clear();
  const [operation, asked, name, body] = [mode(), question, $("name").value, new FormData()];
  Object.keys(MODES[operation].clips).forEach((field, i) => {
    if (!clips[i].file) throw new Error("Record the voice or choose a file first.");
    body.append(field, clips[i].file);
  });
  if (MODES[operation].named) body.append("name", name);
  if (force) body.append("force", true);
  const reply = await call("POST", operation, body);
  if (operation === "enroll") await listSpeakers();
  if (asked !== question) return;
  reply.recordings.forEach((heard, i) => clips[i].showSpeech(heard));
  $("result").append(...views[operation](reply, name));
  $("result").scrollIntoView({ block: "nearest" });
}

$("task").onsubmit = async (event) => {
  event.preventDefault();
  if ($("task").ariaBusy) return;
  $("task").ariaBusy = "true";
  await submit(event.submitter === $("force")).catch(complain);
  $("task").ariaBusy = null;
};
$("unlock").onsubmit = (event) => {
  event.preventDefault();
  unlock($("token").value.trim());
};
$("name").oninput = clear;
document.querySelector(".modes").onchange = showMode;
document.ondragover = document.ondrop = (event) => event.preventDefault();

// The token comes after the #, which browsers never send, and is then taken out of the address.
window.onhashchange = () => {
  const token = new URLSearchParams(location.hash.slice(1)).get("token") ?? sessionStorage.token;
  history.replaceState(null, "", location.pathname);
  return token ? unlock(token) : lock();
};
showMode();
window.onhashchange();
