/** Adds, changes and forgets memories. The server draws the page. */

import { api } from "../timeline/api.js";
import { onSubmit } from "../timeline/forms.js";

// The timeline links to /memories#ID, which may be on any page of the list.
if (/^#[0-9a-f-]{36}$/.test(location.hash)) location.replace(`/memories/${location.hash.slice(1)}`);

onSubmit("[data-memory]", async (fields, form, button) => {
  const id = form.dataset.memory;
  if (!id) {
    await api("POST", "/memories", Object.fromEntries(fields));
    form.reset();
    location.assign("/memories");
  } else if (button?.hasAttribute("data-forget")) {
    if (!confirm("Forget this memory?")) return;
    await api("DELETE", `/memories/${id}`);
    form.remove();
  } else if (button) {
    await api("PATCH", `/memories/${id}`, Object.fromEntries(fields));
    button.textContent = "Saved";
    form.addEventListener("input", () => button.replaceChildren("Save"), { once: true });
  }
});
