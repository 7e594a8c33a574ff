// Keeps a page fresh, and keeps what is being typed. Every page works without this file.

const refreshEvery = 3000;
const answerWithin = 10000;

/**
 * @param {ParentNode} root
 * @returns {(HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement)[]}
 */
function controls(root) {
  return [...root.querySelectorAll("input, textarea, select")].filter(
    (c) => c instanceof HTMLInputElement || c instanceof HTMLTextAreaElement || c instanceof HTMLSelectElement,
  );
}

/**
 * Whether a person has begun to fill in a form. A note that came back with a refusal counts.
 * @param {HTMLFormElement} form
 * @returns {boolean}
 */
function begun(form) {
  return form.hasAttribute("data-edited") || controls(form).some((c) => c.name === "note" && c.value !== "");
}

/**
 * Whether removing an element would lose something of a person's.
 * @param {Element} element
 * @returns {boolean}
 */
function precious(element) {
  const within = [element, ...element.querySelectorAll("form, [data-keep]")];
  return within.some((e) => e.hasAttribute("data-keep") || (e instanceof HTMLFormElement && begun(e)));
}

/**
 * Makes what is shown like what is fresh. Elements stay where they can, and so does the focus.
 * A form in use is left whole, so that no button changes its meaning under a finger.
 * @param {Element} shown
 * @param {Element} fresh
 * @returns {void}
 */
function merge(shown, fresh) {
  const inUse = shown instanceof HTMLFormElement && (begun(shown) || shown.contains(document.activeElement));
  if (inUse || shown.isEqualNode(fresh)) {
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) {
      continue;
    }
    if (value === null) {
      shown.removeAttribute(name);
    } else {
      shown.setAttribute(name, value);
    }
  }

  const spare = [...shown.childNodes];
  const wanted = [...fresh.childNodes].map((node) => {
    const at = spare.findIndex((old) => alike(old, node));
    const [old] = at < 0 ? [] : spare.splice(at, 1);
    if (old instanceof Element && node instanceof Element) {
      merge(old, node);
    }
    return old ?? node;
  });
  for (const old of spare) {
    if (!(old instanceof Element && precious(old))) {
      old.remove();
    }
  }
  /** @type {ChildNode | undefined} */
  let last;
  for (const node of wanted) {
    const follows = !last || (last.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING) !== 0;
    if (node.parentNode !== shown || !follows) {
      shown.insertBefore(node, last ? last.nextSibling : shown.firstChild);
    }
    last = node;
  }
}

/**
 * Text is never alike, so it is always put in afresh around the elements that stay.
 * @param {Node} a
 * @param {Node} b
 * @returns {boolean}
 */
function alike(a, b) {
  return (
    a instanceof Element &&
    b instanceof Element &&
    a.tagName === b.tagName &&
    a.getAttribute("id") === b.getAttribute("id")
  );
}

/**
 * @param {Element} page
 * @returns {Promise<string>} why the page could not be refreshed, or nothing
 */
async function refresh(page) {
  const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(answerWithin) });
  if (response.type === "opaqueredirect") {
    return "You are no longer signed in. Reload the page to sign in; your note is kept.";
  }
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("[data-live]");
  if (!response.ok || !fresh) {
    return "Semel cannot answer now.";
  }
  const focused = document.activeElement;
  const selecting = getSelection()?.isCollapsed === false && !(focused instanceof HTMLTextAreaElement);
  // Somebody who is copying a key must not have it taken away, but a case that has closed is news that cannot wait.
  if (!selecting || (fresh.querySelector("#closed") && !page.querySelector("#closed"))) {
    merge(page, fresh);
  }
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
  return "";
}

/**
 * @param {Element} page
 * @param {Element} status
 * @returns {Promise<never>}
 */
async function keepFresh(page, status) {
  let freshAt = new Date();
  for (;;) {
    await new Promise((wake) => setTimeout(wake, page.querySelector("[data-counting]") ? 1000 : refreshEvery));
    if (document.hidden) {
      continue;
    }
    const trouble = await refresh(page).catch(() => "Semel cannot be reached.");
    if (!trouble) {
      freshAt = new Date();
    }
    const words = trouble && `${trouble} This page is as of ${freshAt.toISOString().slice(11, 19)} UTC.`;
    if (status.textContent !== words) {
      status.textContent = words;
    }
  }
}

// A note outlives a reload and a new sign-in. It stays in this tab, and only until it is recorded.

/**
 * @param {HTMLTextAreaElement} note
 * @returns {string}
 */
function draftKey(note) {
  const operator = document.querySelector("main")?.dataset.operator;
  return JSON.stringify([operator, note.form?.getAttribute("action"), note.form?.getAttribute("id")]);
}

/**
 * @param {Element} main
 * @returns {void}
 */
function keepDrafts(main) {
  const sent = sessionStorage.getItem("sent");
  sessionStorage.removeItem("sent");
  const [arrival] = performance.getEntriesByType("navigation");
  const answered = arrival instanceof PerformanceNavigationTiming && arrival.type === "navigate"; // and not by going back
  if (sent && answered && !document.getElementById("trouble")) {
    sessionStorage.removeItem(sent);
  }
  for (const note of main.querySelectorAll("textarea[name=note]")) {
    const draft = note instanceof HTMLTextAreaElement && note.value === "" && sessionStorage.getItem(draftKey(note));
    if (draft) {
      note.value = draft;
      note.closest("details")?.setAttribute("open", "");
    }
  }
  document.addEventListener("input", ({ target }) => {
    if (target instanceof HTMLTextAreaElement && target.name === "note") {
      sessionStorage.setItem(draftKey(target), target.value);
    }
  });
  document.addEventListener("submit", ({ target }) => {
    const note = target instanceof HTMLFormElement && target.querySelector("textarea[name=note]");
    if (note instanceof HTMLTextAreaElement) {
      sessionStorage.setItem("sent", draftKey(note));
    } else if (target === document.getElementById("sign-out")) {
      sessionStorage.clear();
    }
  });
}

document.addEventListener("input", ({ target }) => {
  if (target instanceof Element) {
    target.closest("form")?.setAttribute("data-edited", "");
  }
});
const [main, live, status] = ["main", "[data-live]", "#stale"].map((selector) => document.querySelector(selector));
if (live && status) {
  void keepFresh(live, status);
}
if (main) {
  keepDrafts(main); // last, since a browser may forbid storage
}
