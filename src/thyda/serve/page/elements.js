// Building elements. Text is always inserted as text nodes, never parsed as HTML.
import { LABELS } from "./labels.js";

export const $ = (id) => document.getElementById(id);
// The name of a server message is its English text, which is also its fallback.
export const getLabel = (name) => LABELS[document.documentElement.lang][name] ?? name;

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// A span that follows the page's language.
export function createLabel(name) {
  const label = createElement("span", {}, getLabel(name));
  label.dataset.text = name;
  return label;
}

export function createErrorNodes({ labelName = "failed", detail }) {
  return [createLabel(labelName), ...(detail ? [" ", createElement("span", { lang: "en" }, `(${detail})`)] : [])];
}

// The doubtful sentences and the untranslated counts of a result.
export function createReportNodes({ doubtfulSentences = [], untranslated = {} }) {
  const nodes = Object.entries(untranslated).map(([reason, count]) =>
    createElement("p", {}, createLabel("untranslated"), `: ${count} (`, createLabel(reason), ")"),
  );
  if (!doubtfulSentences.length) return nodes;
  const list = createElement("ul", {});
  for (const { line, paragraph, source, target, doubts } of doubtfulSentences) {
    const location = [createLabel(line ? "line" : "paragraph"), ` ${line ?? paragraph}: `];
    const reasons = doubts.flatMap((doubt) => ["; ", createLabel(doubt)]).slice(1);
    const sentences = createElement("div", { className: "pair" }, `${source} → ${target}`);
    list.append(createElement("li", {}, ...location, ...reasons, sentences));
  }
  const summary = createElement("summary", {}, createLabel("doubtful"), `: ${doubtfulSentences.length}`);
  return [...nodes, createElement("details", {}, summary, list)];
}
