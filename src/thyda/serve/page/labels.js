// The Icelandic is model-written.
export const LABELS = {
  en: {
    other: "Íslenska", key: "API key", from: "Translate from", to: "Translate into", swap: "Swap languages",
    input: "Text to translate", prompt: "Type or paste text, or drop a document here", output: "Translation",
    file: "Translate a document", clear: "Clear", copy: "Copy", copied: "Copied.", detect: "Detect language",
    detected: "detected", working: "Translating", save: "Save", done: "The document is translated.",
    offline: "The server is not responding.", privacy: "Your text goes to this server alone, and is not logged.",
    languages: { en: "English", is: "Icelandic" },
  },
  is: {
    other: "English", key: "API-lykill", from: "Þýða úr", to: "Þýða á", swap: "Víxla tungumálum",
    input: "Texti til að þýða", prompt: "Skrifaðu eða límdu inn texta, eða dragðu skjal hingað", output: "Þýðing",
    file: "Þýða skjal", clear: "Hreinsa", copy: "Afrita", copied: "Afritað.", detect: "Greina tungumál",
    detected: "greint", working: "Þýði", save: "Vista", done: "Skjalið hefur verið þýtt.",
    offline: "Þjónninn svarar ekki.", privacy: "Textinn fer aðeins á þennan þjón og er ekki skráður.",
    languages: { en: "Enska", is: "Íslenska" },
  },
};
