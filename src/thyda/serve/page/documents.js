// Translating files, each with its own row in the list of documents.
import { RequestError, postFields, sendRequest } from "./api.js";
import { $, createElement, createErrorNodes, createLabel, createReportNodes } from "./elements.js";

// The rows whose translation is in progress, or has not been saved.
const unsavedRows = new Set();
// Files are sent one at a time, since the server limits concurrent uploads.
let queue = Promise.resolve();
// The errors that sending the same file again can resolve.
const RETRYABLE_ERRORS = new Set(["offline", "busy", "keyMissing", "keyInvalid"]);

export const hasUnsavedDocuments = () => unsavedRows.size > 0;

async function fetchTranslation(file, direction, settings) {
  if (!settings.supportedFilesFormat.some((suffix) => file.name.toLowerCase().endsWith(suffix))) {
    throw new RequestError("unsupportedFile", settings.supportedFilesFormat.join(" "));
  }
  // A browser reports a 413 that arrives during the upload as a network error.
  if (file.size > settings.fileSizeLimit) throw new RequestError("tooLarge", `> ${settings.fileSizeLimit / 2 ** 20} MB`);
  if (!file.size) throw new RequestError("noText");
  const result = await postFields("translate_file", { file, ...direction, auto_swap: true });
  // Downloading at once lets the user save after the server has stopped, or its copy has expired.
  const blob = await sendRequest(`download_file/${result.translatedFileUrl.split("/").pop()}`, {}, "blob");
  return { ...result, blob };
}

function createResultNodes(file, result, row) {
  if (result.unchanged) {
    unsavedRows.delete(row);
    return [createElement("span", { className: "failed" }, createLabel("noText")), ...createReportNodes(result)];
  }
  const download = file.name.replace(/(\.\w+)$/, `.${result.target}$1`);
  const link = createElement("a", { href: URL.createObjectURL(result.blob), download }, createLabel("save"), ` ${download}`);
  link.onclick = () => void unsavedRows.delete(row);
  return [`${result.source} → ${result.target}. `, link, ...createReportNodes(result)];
}

function createButton(labelName, onclick) {
  return createElement("button", { type: "button", className: "quiet", onclick }, createLabel(labelName));
}

function removeRow(row) {
  URL.revokeObjectURL(row.querySelector("a")?.href);
  unsavedRows.delete(row);
  row.remove();
}

function enqueueFile(file, row, settings) {
  const direction = { source: $("source").value, target: $("target").value };
  const name = createElement("b", {}, file.name);
  const renderResult = (...nodes) => row.replaceChildren(createButton("dismiss", () => removeRow(row)), name, " ", ...nodes);
  row.replaceChildren(name, " ", createLabel("working"), "…");
  unsavedRows.add(row);
  queue = queue.then(async () => {
    try {
      renderResult(...createResultNodes(file, await fetchTranslation(file, direction, settings), row));
    } catch (error) {
      unsavedRows.delete(row);
      renderResult(createElement("span", { className: "failed" }, ...createErrorNodes(error)));
      if (RETRYABLE_ERRORS.has(error.labelName)) row.append(" ", createButton("retry", () => enqueueFile(file, row, settings)));
    }
  });
}

export function enableDocuments(settings) {
  const addFiles = (files) => {
    for (const file of files) enqueueFile(file, $("documents").appendChild(createElement("li", {})), settings);
    $("documents").scrollTop = $("documents").scrollHeight;
  };
  $("file").accept = settings.supportedFilesFormat.join(",");
  $("choose").onclick = () => $("file").click();
  $("file").onchange = () => {
    addFiles($("file").files);
    $("file").value = "";
  };
  document.ondragover = document.ondragleave = document.ondrop = (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", event.type === "dragover");
    if (event.type === "drop") addFiles(event.dataTransfer.files);
  };
}
