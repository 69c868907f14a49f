/** Keeps the end of a growing page in view, until the reader scrolls away from it. */

const NEAR = 48;

/** @param {HTMLElement} content @param {HTMLElement} button Shown while the end is out of view. */
export function follower(content, button) {
  const root = document.documentElement;
  const distance = () => root.scrollHeight - root.clientHeight - scrollY;
  let following = true;
  let position = 0;

  function look() {
    // Growth alone also moves the end away, so only a move upwards counts as leaving.
    if (distance() < NEAR) following = true;
    else if (scrollY < position) following = false;
    position = scrollY;
    button.hidden = following;
  }

  function keep() {
    look();
    if (following) scrollTo(0, root.scrollHeight);
    position = scrollY;
  }

  function toEnd() {
    following = true;
    position = 0;
    keep();
  }

  history.scrollRestoration = "manual";
  addEventListener("scroll", look, { passive: true });
  button.addEventListener("click", toEnd);
  // Something that the reader unfolds must stay under their pointer.
  content.addEventListener("click", (event) => {
    if (event.target instanceof Element && event.target.closest("summary")) following = false;
  });
  new ResizeObserver(keep).observe(content);
  return {
    keep,
    toEnd,
    /** @param {Element | undefined} element */
    reveal(element) {
      element?.scrollIntoView();
      following = !element;
      look();
    },
    /** Makes a change above an element without moving it. @param {Element | undefined} element @param {() => void} change */
    holding(element, change) {
      const top = () => element?.getBoundingClientRect().top ?? 0;
      const before = top();
      change();
      scrollBy(0, top() - before);
    },
  };
}
