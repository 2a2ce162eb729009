// Translating the typed text, and the page's controls.
import { postFields, sendRequest } from "./api.js";
import { enableDocuments, hasUnsavedDocuments } from "./documents.js";
import { Draft } from "./draft.js";
import { $, createErrorNodes, createLabel, createReportNodes, getLabel } from "./elements.js";
import { buildSentenceNodes, enableHighlighting } from "./sentences.js";

// The detection confidence, from 0 to 100, above which a different selected source gets a warning.
const MIN_WARNING_CONFIDENCE = 99;

const [settings, languages] = await Promise.all([sendRequest("frontend/settings"), sendRequest("languages")]).catch((error) => {
  showStatus(createErrorNodes(error), true);
  throw error;
});
const hasIcelandic = languages.some((language) => language.code === "is");
const draft = new Draft();
let detected = null;
let timer = 0;
let abortController = new AbortController();
// Whether Swap was pressed while the translation, which becomes the new input, was still pending.
let isSwapPending = false;
// The last result for each paragraph, so that typing sends only the paragraph that changed.
let responseCache = new Map();

const findLanguage = (code) => languages.find((language) => language.code === code);
const getLanguageName = (code) =>
  getLabel("languages")[code] ?? findLanguage(code)?.name ?? new Intl.DisplayNames(document.documentElement.lang, { type: "language" }).of(code);
const getTargets = (code) => findLanguage(code)?.targets ?? [];
const getSourceCode = () => ($("source").value === "auto" ? detected : $("source").value);

function showStatus(nodes, isError = false) {
  $("status").replaceChildren(...nodes);
  $("status").classList.toggle("failed", isError);
}

function renderLabels() {
  for (const element of document.querySelectorAll("[data-text]")) element.textContent = getLabel(element.dataset.text);
  for (const element of document.querySelectorAll("[data-label]")) element.ariaLabel = getLabel(element.dataset.label);
  $("swap").title = getLabel("swap");
  $("input").placeholder = getLabel("prompt");
  for (const option of document.querySelectorAll("option")) {
    const autoLabel = detected ? `${getLanguageName(detected)} (${getLabel("detected")})` : getLabel("detect");
    option.textContent = option.value === "auto" ? autoLabel : getLanguageName(option.value);
  }
}

function updateTarget() {
  const targets = getTargets(getSourceCode());
  if (targets.length && !targets.includes($("target").value)) $("target").value = targets[0];
  $("swap").disabled = !getTargets($("target").value).length;
}

async function translateParagraphs(paragraphs, signal) {
  const [source, target] = [$("source").value, $("target").value];
  const getCacheKey = (paragraph) => `${source} ${target} ${paragraph}`;
  const q = paragraphs.filter((paragraph) => paragraph.trim() && !responseCache.has(getCacheKey(paragraph)));
  const response = q.length ? await postFields("translate", { q, source, target, sentences: true }, signal) : {};
  q.forEach((paragraph, index) =>
    responseCache.set(getCacheKey(paragraph), {
      text: response.translatedText[index],
      sentences: response.sentences[index],
      doubtfulSentences: response.doubtfulSentences?.[index],
      untranslated: response.untranslated?.[index],
    }),
  );
  const results = paragraphs.map((paragraph) => responseCache.get(getCacheKey(paragraph)) ?? { text: paragraph, sentences: [] });
  responseCache = new Map(paragraphs.map((paragraph, index) => [getCacheKey(paragraph), results[index]]));
  return results;
}

function renderResults(paragraphs, results) {
  const report = { doubtfulSentences: [], untranslated: {} };
  let lineOffset = 0;
  $("mirror").replaceChildren();
  $("output").replaceChildren();
  results.forEach(({ text, sentences, doubtfulSentences = [], untranslated = {} }, index) => {
    $("mirror").append(buildSentenceNodes(paragraphs[index], sentences, "source", index));
    $("output").append(buildSentenceNodes(text, sentences, "target", index));
    for (const sentence of doubtfulSentences) report.doubtfulSentences.push({ ...sentence, line: lineOffset + (sentence.line ?? 1) });
    for (const [reason, count] of Object.entries(untranslated)) report.untranslated[reason] = (report.untranslated[reason] ?? 0) + count;
    lineOffset += paragraphs[index].split("\n").length - 1;
  });
  $("mirror").append("\n");
  $("report").replaceChildren(...createReportNodes(report));
  $("input").lang = getSourceCode() ?? "";
  $("output").lang = $("target").value;
}

async function translateInput() {
  const { signal } = abortController;
  const text = $("input").value;
  try {
    const [detection] = text.trim() ? await postFields("detect", { q: text.trim().slice(0, 3000).toWellFormed() }, signal) : [];
    detected = $("source").value === "auto" ? detection?.language : null;
    renderLabels();
    updateTarget();
    const paragraphs = text.split(/(\n\s*\n)/);
    renderResults(paragraphs, await translateParagraphs(paragraphs, signal));
    const isWrongSource = detection?.confidence >= MIN_WARNING_CONFIDENCE && detection.language !== getSourceCode();
    showStatus(isWrongSource ? [createLabel("wrongSource"), `: ${getLanguageName(detection.language)}`] : [], isWrongSource);
  } catch (error) {
    if (signal.aborted) return;
    $("output").replaceChildren();
    $("report").replaceChildren();
    showStatus(createErrorNodes(error), true);
  }
  $("output").ariaBusy = "false";
  $("copy").disabled = !$("output").textContent.trim();
  draft.save();
  if (isSwapPending) swapLanguages();
}

function scheduleTranslation(delayMs = 0) {
  abortController.abort();
  abortController = new AbortController();
  isSwapPending = false;
  draft.save();
  $("undo").hidden = !draft.undoAction;
  $("copy").disabled = true;
  $("mirror").textContent = `${$("input").value}\n`;
  $("output").ariaBusy = "true";
  clearTimeout(timer);
  timer = setTimeout(translateInput, delayMs);
}

function swapLanguages() {
  isSwapPending = false;
  const text = $("input").value;
  const direction = { source: $("target").value, target: getSourceCode() ?? $("target").value };
  if (!text.trim()) {
    for (const side of ["source", "target"]) $(side).value = direction[side];
    updateTarget();
  } else if ($("output").textContent) {
    draft.replace("swap", { ...direction, text: $("output").textContent });
  } else {
    // The translation failed, and its error is still shown.
    return;
  }
  scheduleTranslation();
}

function loadLabelLanguage() {
  try {
    const stored = localStorage.getItem("labels");
    if (stored) return stored;
  } catch {
    // Storage is disabled.
  }
  return navigator.language.startsWith("is") ? "is" : "en";
}

$("source").append(new Option("", "auto"), ...languages.filter(({ targets }) => targets.length).map(({ code }) => new Option("", code)));
$("target").append(...[...new Set(languages.flatMap(({ targets }) => targets))].map((code) => new Option("", code)));
$("target").value = settings.language.target.code;
$("labels").hidden = !hasIcelandic;
$("key-field").hidden = !settings.keyRequired;
if (hasIcelandic && loadLabelLanguage() === "is") document.documentElement.lang = "is";

$("input").oninput = () => {
  draft.clearRedoStack();
  scheduleTranslation(settings.frontendTimeout);
};
$("key").oninput = () => scheduleTranslation(settings.frontendTimeout);
$("source").onchange = () => {
  updateTarget();
  scheduleTranslation();
};
$("target").onchange = () => {
  // Choosing the text's own language as the target means that the other one is the source.
  const other = languages.find(({ targets }) => targets.includes($("target").value));
  if (getSourceCode() === $("target").value) $("source").value = other.code;
  scheduleTranslation();
};
$("swap").onclick = () => {
  // A second swap restores the typed text, instead of its round trip.
  if (draft.undoAction === "swap") $("undo").onclick();
  else if ($("output").ariaBusy === "true" && $("input").value.trim()) isSwapPending = !isSwapPending;
  else swapLanguages();
};
$("clear").onclick = () => {
  if ($("input").value) draft.replace("clear", { text: "" });
  $("input").focus();
  scheduleTranslation();
};
$("undo").onclick = () => {
  draft.undo();
  $("input").focus();
  scheduleTranslation();
};
document.onkeydown = (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.target === $("key")) return;
  const key = event.key.toLowerCase();
  const isRedo = key === "y" || (key === "z" && event.shiftKey);
  if (isRedo ? draft.redo() : key === "z" && draft.undo()) {
    event.preventDefault();
    scheduleTranslation();
  }
};
$("copy").onclick = async () => {
  getSelection().selectAllChildren($("output"));
  // The clipboard API exists only on localhost and over HTTPS.
  const isCopied = await (navigator.clipboard?.writeText($("output").textContent).then(() => true, () => false) ?? document.execCommand("copy"));
  if (isCopied) getSelection().removeAllRanges();
  showStatus([createLabel(isCopied ? "copied" : "copyFailed")], !isCopied);
};
$("labels").onclick = () => {
  document.documentElement.lang = document.documentElement.lang === "en" ? "is" : "en";
  renderLabels();
  localStorage.setItem("labels", document.documentElement.lang);
};
window.onbeforeunload = (event) => {
  if (!draft.isStored || hasUnsavedDocuments()) event.preventDefault();
};

enableHighlighting();
enableDocuments(settings);
draft.restore();
renderLabels();
scheduleTranslation();
