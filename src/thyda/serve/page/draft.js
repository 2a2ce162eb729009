// The text and the direction, with an undo history for the edits that the page makes itself.
// The browser's history covers typing, but assigning to `value` erases it.
import { $ } from "./elements.js";

// Session storage survives a reload, and leaves no text behind on a shared computer.
const STORAGE_KEY = "draft";
const STORED_UNDO_COUNT = 3;

const readState = () => ({ text: $("input").value, source: $("source").value, target: $("target").value });

export class Draft {
  #undoStack = [];
  #redoStack = [];
  // The text that the page last assigned.
  #assignedText = "";
  isStored = true;

  // The action that `undo` would revert. It is undefined while there is typing to undo first.
  get undoAction() {
    return $("input").value === this.#assignedText ? this.#undoStack.at(-1)?.action : undefined;
  }

  replace(action, changes) {
    const state = readState();
    this.#undoStack.push({ ...state, action });
    this.#redoStack = [];
    this.#applyState({ ...state, ...changes });
  }

  undo() {
    return this.#moveState(this.#undoStack, this.#redoStack);
  }

  redo() {
    return this.#moveState(this.#redoStack, this.#undoStack);
  }

  clearRedoStack() {
    this.#redoStack = [];
  }

  save() {
    const undoStack = this.#undoStack.slice(-STORED_UNDO_COUNT);
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ ...readState(), undoStack, assignedText: this.#assignedText }));
      this.isStored = true;
    } catch {
      // Storage is disabled or full.
      this.isStored = !$("input").value;
    }
  }

  restore() {
    let stored;
    try {
      stored = JSON.parse(sessionStorage.getItem(STORAGE_KEY));
    } catch {
      // Storage is disabled.
    }
    if (!stored) return;
    // The input accepts typing before the scripts have loaded.
    this.#applyState({ ...stored, text: stored.text + $("input").value });
    this.#undoStack = stored.undoStack;
    this.#assignedText = stored.assignedText;
  }

  #moveState(fromStack, toStack) {
    if (!fromStack.length || $("input").value !== this.#assignedText) return false;
    const state = fromStack.pop();
    toStack.push({ ...readState(), action: state.action });
    this.#applyState(state);
    return true;
  }

  #applyState(state) {
    $("input").value = state.text;
    this.#assignedText = $("input").value;
    for (const side of ["source", "target"]) {
      // The server may have restarted with other models.
      if ([...$(side).options].some((option) => option.value === state[side])) $(side).value = state[side];
    }
  }
}
