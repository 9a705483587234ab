"use strict";
// Users' text only ever enters the page as text nodes.
const $ = (selector) => document.querySelector(selector);
const scope = "vcheck-review-" + $("#top").dataset.scope;
const choices = [...document.querySelectorAll("[data-field]")];
const RESTART = "Start “vcheck audit review” again as before, and open the new link that it prints.";

let state = null; // what the server last said
let answers = {}; // chosen so far for the answer on show
let stuck = null; // a request that has yet to get through
let busy = false;
let retry = 0;

// A browser may refuse storage. The page then works as before, but only while it stays open.
function recall(storage) {
  try { return JSON.parse(window[storage].getItem(scope)); } catch { return null; }
}
function keep(storage, value) {
  try {
    if (value) window[storage].setItem(scope, JSON.stringify(value));
    else window[storage].removeItem(scope);
  } catch {}
}

function element(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className, dir: "auto" });
}
function headed(texts, one, several) {
  return texts.flatMap((text, index) => {
    const heading = texts.length > 1 ? `${several} ${index + 1} of ${texts.length}` : one;
    return [...(heading ? [element("h3", heading)] : []), element("p", text, "quoted")];
  });
}
function tell(saved, mood = "", problem = "") {
  Object.assign($("#saved"), { textContent: saved, className: mood });
  if ($("#problem").textContent !== problem) $("#problem").textContent = problem;
  $("#problem").hidden = !problem;
}

async function send(request) {
  if (busy) return;
  busy = true;
  clearTimeout(retry);
  const deciding = request.action === "decide";
  if (deciding && !stuck) {
    keep("localStorage", request);
    tell("Saving…", "waiting");
  }
  const { status, body } = await post(request);
  busy = false;
  const refused = status === 400 || status === 409;
  stuck = status === 200 || refused ? null : request;
  if (stuck) {
    const cause = body.problem ? `The computer cannot save: ${body.problem}` : `The review program is not answering. ${RESTART}`;
    const kept = deciding ? "Your last decision is kept in this browser and will be saved then; all earlier ones are saved." : "All your decisions are saved.";
    tell(deciding ? "Not saved yet" : "Not connected", "failed", `${cause} ${kept}`);
    retry = setTimeout(send, 2000, request);
    return drawControls();
  }
  if (deciding) keep("localStorage", null);
  if (refused) {
    await send({ action: "show", round: state ? state.round : 1 });
    if (!stuck) tell("", "", body.problem);
    return;
  }
  show(body, request.action);
  tell(request.action === "undo" ? "✓ Undone" : deciding || body.done ? "✓ Saved" : "");
}

async function post(request) {
  try {
    const options = { method: "POST", body: JSON.stringify(request), signal: AbortSignal.timeout(15000) };
    const response = await fetch(location.pathname, options);
    return { status: response.status, body: await response.json() };
  } catch {
    return { status: 0, body: {} };
  }
}

function show(next, action) {
  const same = action === "show" && state?.item && state.item.handle === next.item?.handle && state.round === next.round;
  state = next;
  keep("sessionStorage", state.round);
  $("#round").hidden = state.round === 1;
  $("#count").textContent = `${state.done.toLocaleString("en")} of ${state.total.toLocaleString("en")} done`;
  $("progress").value = state.total ? state.done / state.total : 1;
  $("#item").hidden = $("#decide").hidden = !state.item;
  $("#end").hidden = Boolean(state.item);
  $("#first").hidden = !state.first;
  if (state.first) $("#first b").textContent = inWords(state.first);
  if (!same) {
    answers = {};
    state.item ? drawItem(state.item) : drawEnd();
  }
  drawControls();
}

function inWords(first) {
  if (!("label" in first)) return `the check is ${first.correct ? "right" : "wrong"}, and it is ${first.debatable ? "debatable" : "clear-cut"}`;
  return first.label === null ? "cannot tell" : ["all of it is supported", "some of it is not supported"][first.label];
}

function drawItem(item) {
  $("#passages").replaceChildren(...headed(item.passages, "", "Passage"));
  $("#asked").hidden = !item.question;
  $("#question").textContent = item.question;
  $("#answer").replaceChildren(...item.answer.map((text, index) => (index % 2 ? element("mark", text) : text)).filter(Boolean));
  $("#note").value = state.note;
  if (item.objection) {
    $("#objection").textContent = item.objection;
    $("#rationales").replaceChildren(...headed(item.rationales, "Its reasoning", "Reasoning"));
    $("#caution").textContent = [
      item.rationales.length ? "" : "It gives no reasons, so compare the answer with the passages yourself.",
      item.answer.length > 1 ? "The words that it doubts are highlighted in the answer." : "",
      "An earlier assessment found the opposite. Either can be wrong.",
    ].filter(Boolean).join("\n\n");
    const [yes, no] = document.querySelectorAll("#correct small");
    yes.textContent = item.checkSaysSupported ? "answer is supported" : "answer is not supported";
    no.textContent = item.checkSaysSupported ? "answer is not supported" : "answer is supported";
  }
  for (const pane of document.querySelectorAll(".pane")) pane.scrollTop = 0;
  scrollTo(0, 0);
  $("#passages").focus({ preventScroll: true }); // so that the arrow keys scroll it
}

function drawEnd() {
  const close = "Your decisions are saved, and you can close this page.";
  const [title, text] =
    state.round === 2 && !state.total ? ["No disagreements so far", `You agree on every answer that you have both reviewed. ${close}`]
    : state.round === 2 ? ["The second round is done", `Thank you. ${close}`]
    : state.partner ? ["The first round is done", "Thank you. Someone else has reviewed these answers too. One step remains: a second look wherever you differ."]
    : ["All done", `Thank you. ${close} If someone else reviews these answers too, come back for a second look wherever you differ.`];
  $("#end h2").textContent = title;
  $("#end p").textContent = text;
}

function drawControls() {
  if (!state) return;
  for (const button of choices) button.setAttribute("aria-pressed", answers[button.dataset.field] === JSON.parse(button.dataset.value));
  for (const fields of document.querySelectorAll("fieldset")) {
    fields.disabled = Boolean(stuck) || (fields.id === "debatable" && !("correct" in answers));
    if (fields.id === "cause") fields.hidden = !answers.debatable;
  }
  $("#note").disabled = $("#switch").disabled = $("#onward").disabled = Boolean(stuck);
  $("#undo").disabled = Boolean(stuck) || !(state.undo || Object.keys(answers).length);
  $("#switch").hidden = state.round === 1 && !state.partner;
  $("#switch").textContent = state.round === 1 ? "Second round" : "First round";
  $("#onward").hidden = state.round === 2 || !state.partner;
}

function choose({ field, value }) {
  answers[field] = JSON.parse(value);
  drawControls();
  if ("label" in answers || answers.debatable === false || answers.cause) {
    const note = $("#note").value.replace(/\p{Surrogate}/gu, "");
    send({ action: "decide", round: state.round, item: state.item.handle, answers: { ...answers, note } });
  } else if (field === "debatable") {
    $("#cause").scrollIntoView({ block: "nearest" });
  }
}

// Undo first takes back a decision half made, and only then a saved one.
function undo() {
  if (!Object.keys(answers).length) return send({ action: "undo", round: state.round, item: state.undo });
  answers = {};
  drawControls();
}

// The second half of a double click would land on an answer that nobody has read.
function onPress(button, act) {
  button.addEventListener("click", (event) => busy || event.detail > 1 || act());
}
for (const button of choices) onPress(button, () => choose(button.dataset));
onPress($("#undo"), undo);
onPress($("#switch"), () => (state.round === 1 ? $("#confirm").showModal() : send({ action: "show", round: 1 })));
onPress($("#onward"), () => $("#confirm").showModal());
onPress($("#begin"), () => send({ action: "second-round", round: 2 }));

addEventListener("keydown", (event) => {
  if (event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.isComposing || $("#confirm").open) return;
  const key = event.key.toUpperCase();
  if (event.target === $("#note")) {
    if (key === "ENTER" || key === "ESCAPE") $("#passages").focus({ preventScroll: true });
  } else if (key === "M") {
    event.preventDefault();
    $("#note").focus();
  } else {
    const buttons = [...document.querySelectorAll("[aria-keyshortcuts]")];
    buttons.find((button) => button.getAttribute("aria-keyshortcuts") === key && button.offsetParent)?.click();
  }
});

const refresh = () => send(stuck ?? recall("localStorage") ?? { action: "show", round: recall("sessionStorage") ?? 1 });
addEventListener("focus", refresh);
refresh();

// After a restart, the tab with the new link passes it to this reviewer's older ones.
const tabs = new BroadcastChannel(scope);
tabs.postMessage(location.pathname);
tabs.onmessage = ({ data }) => {
  history.replaceState(null, "", data);
  refresh();
};
