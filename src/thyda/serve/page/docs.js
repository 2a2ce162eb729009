// Sends the request of each form on /docs, and shows the response under it.
function buildRequest(form) {
  const { method, mediaType } = form.dataset;
  if (!mediaType) return { method };
  if (mediaType === "application/json") return { method, headers: { "Content-Type": mediaType }, body: form.elements.body.value };
  return { method, body: new FormData(form) };
}

for (const form of document.forms) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    const output = form.querySelector("output");
    const path = form.dataset.path.replace(/{(\w+)}/g, (_, name) => encodeURIComponent(form.elements[name].value));
    output.value = "Sending…";
    try {
      const response = await fetch(`.${path}`, buildRequest(form));
      const isJson = response.headers.get("Content-Type")?.includes("json");
      output.value = `${response.status}\n${isJson ? JSON.stringify(await response.json(), null, 2) : await response.text()}`;
    } catch {
      output.value = "The server is not responding.";
    }
  };
}
