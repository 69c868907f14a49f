/**
 * Forms that a script sends to the REST API. Each has `method="dialog"`, so that until the script has loaded, a submit
 * does nothing. Otherwise the browser would put the text in the address and leave the page.
 */

import { h } from "./dom.js";

/**
 * While `send` runs, the form takes no second submit. If it throws, the message is shown above the form.
 * @param {string} selector It may match no form, or many.
 * @param {(fields: FormData, form: HTMLFormElement, button: HTMLElement | null) => Promise<unknown>} send
 */
export function onSubmit(selector, send) {
  for (const form of document.querySelectorAll(selector)) {
    if (!(form instanceof HTMLFormElement)) continue;
    const notice = h("p", { class: "notice error", role: "alert" });
    form.addEventListener("submit", async (event) => {
      event.preventDefault();
      if (form.ariaBusy) return;
      form.ariaBusy = "true";
      notice.remove();
      try {
        await send(new FormData(form), form, event.submitter);
      } catch (error) {
        notice.textContent = error instanceof Error ? error.message : String(error);
        form.before(notice);
        notice.scrollIntoView({ block: "nearest" });
      }
      form.ariaBusy = null;
    });
  }
}
