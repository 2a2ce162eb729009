// Highlighting a sentence together with its counterpart on the other side.
import { $, createElement, getLabel } from "./elements.js";

// Combining marks, line breaks and hyphenation may differ between the text and the server's sentences.
const SIGNIFICANT_CHARACTER = /[^\s\p{M}\p{Cf}-]\p{M}*/gu;

function findBaseCharacters(text) {
  return Array.from(text.matchAll(SIGNIFICANT_CHARACTER), (match) => ({
    // One UTF-16 code unit, so that offsets in a joined string are indices in this array.
    unit: match[0].normalize("NFD")[0],
    start: match.index,
    end: match.index + match[0].length,
  }));
}

const joinUnits = (characters) => characters.map((character) => character.unit).join("");

// `text` as nodes, with each sentence in a span that has the same id as its counterpart.
export function buildSentenceNodes(text, sentences, side, paragraphIndex) {
  const characters = findBaseCharacters(text);
  const units = joinUnits(characters);
  const fragment = new DocumentFragment();
  let textOffset = 0;
  let unitOffset = 0;
  sentences.forEach((sentence, index) => {
    const sentenceUnits = joinUnits(findBaseCharacters(sentence[side]));
    const matchIndex = units.indexOf(sentenceUnits, unitOffset);
    if (!sentenceUnits || matchIndex < 0) return;
    unitOffset = matchIndex + sentenceUnits.length;
    const [start, end] = [characters[matchIndex].start, characters[unitOffset - 1].end];
    const span = createElement("span", {}, text.slice(start, end));
    span.dataset.sentence = `${paragraphIndex}.${index}`;
    if (sentence.doubts.length) Object.assign(span, { className: "doubtful", title: sentence.doubts.map(getLabel).join("; ") });
    fragment.append(text.slice(textOffset, start), span);
    textOffset = end;
  });
  fragment.append(text.slice(textOffset));
  return fragment;
}

function highlightSentence(span) {
  for (const element of document.querySelectorAll("[data-sentence]")) {
    element.classList.toggle("match", element.dataset.sentence === span?.dataset.sentence);
  }
}

function highlightAtCaret() {
  let remaining = $("input").selectionStart;
  highlightSentence([...$("mirror").childNodes].find((node) => (remaining -= node.textContent.length) <= 0 && node.dataset));
}

export function enableHighlighting() {
  const main = document.querySelector("main");
  main.onpointermove = (event) =>
    highlightSentence(document.elementsFromPoint(event.clientX, event.clientY).find((element) => element.dataset?.sentence));
  main.onpointerleave = (event) => event.pointerType === "mouse" && highlightSentence(null);
  $("output").onclick = (event) => highlightSentence(event.target.closest("[data-sentence]"));
  $("input").onkeyup = (event) => event.key.startsWith("Arrow") && highlightAtCaret();
}
