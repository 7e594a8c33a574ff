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
  return [element, ...element.querySelectorAll("form")].some((e) => e instanceof HTMLFormElement && begun(e));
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
 * @param {Document} whole
 * @returns {string | undefined}
 */
function operatorOf(whole) {
  return whole.querySelector("main")?.dataset.operator;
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
  const answer = new DOMParser().parseFromString(await response.text(), "text/html");
  const fresh = answer.querySelector("[data-live]");
  if (!response.ok || !fresh) {
    return "Semel cannot answer now.";
  }
  // The fresh forms would act in another name than the one that this page shows. Its own are refused.
  if (operatorOf(answer) !== operatorOf(document)) {
    return `You are now signed in as ${operatorOf(answer)}. Reload the page to act in that name.`;
  }
  const focused = document.activeElement;
  merge(page, fresh);
  if (focused instanceof HTMLElement && focused.isConnected && focused !== document.activeElement) {
    focused.focus({ preventScroll: true });
  }
  return "";
}

/**
 * A very large page rests longer, so that it costs no more than 50 kB a second.
 * @param {Element} page
 * @returns {number} milliseconds
 */
function restOf(page) {
  return Math.max(page.querySelector("[data-counting]") ? 1000 : refreshEvery, (page.textContent ?? "").length / 50);
}

/**
 * @param {Element} page
 * @param {Element} status
 * @returns {Promise<never>}
 */
async function keepFresh(page, status) {
  let freshAt = new Date();
  for (;;) {
    await new Promise((wake) => setTimeout(wake, restOf(page)));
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

// What is typed into a form that takes a note outlives a reload, an outage and a new sign-in, all of it together.
// It stays in this tab, and only until Semel says that it has taken the form.

/**
 * @param {HTMLFormElement} form
 * @returns {string}
 */
function draftKey(form) {
  return JSON.stringify([operatorOf(document), form.getAttribute("action"), form.getAttribute("id")]);
}

/**
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function saveDraft(form) {
  const typed = controls(form).filter((c) => c.name !== "" && c.type !== "hidden");
  if (typed.some((c) => c.name === "note")) {
    const values = typed.map((c) => [
      c.name,
      c instanceof HTMLInputElement && c.type === "checkbox" ? c.checked : c.value,
    ]);
    sessionStorage.setItem(draftKey(form), JSON.stringify(Object.fromEntries(values)));
  }
}

/**
 * @param {HTMLFormElement} form
 * @returns {void}
 */
function restoreDraft(form) {
  /** @type {Record<string, string | boolean>} */
  const draft = JSON.parse(sessionStorage.getItem(draftKey(form)) ?? "{}");
  for (const control of controls(form)) {
    const value = draft[control.name];
    if (typeof value === "string") {
      control.value = value;
    } else if (value !== undefined && control instanceof HTMLInputElement) {
      control.checked = value;
    }
    if (value) {
      form.setAttribute("data-edited", "");
      control.closest("details")?.setAttribute("open", "");
    }
  }
}

/**
 * @param {Element} main
 * @returns {void}
 */
function keepDrafts(main) {
  /** @type {{page: string, draft: string} | null} */
  const sent = JSON.parse(sessionStorage.getItem("last sent") ?? "null");
  if (sent && document.cookie.split("; ").includes(`semel_taken=${sent.page}`)) {
    sessionStorage.removeItem(sent.draft);
    sessionStorage.removeItem("last sent");
  }
  main.querySelectorAll("form").forEach(restoreDraft);
  document.addEventListener("input", ({ target }) => {
    const form = target instanceof Element && target.closest("form");
    if (form) {
      saveDraft(form);
    }
  });
  document.addEventListener("submit", ({ target }) => {
    if (target === document.getElementById("sign-out")) {
      sessionStorage.clear();
    } else if (target instanceof HTMLFormElement) {
      const page = new FormData(target).get("page_id");
      sessionStorage.setItem("last sent", JSON.stringify({ page, draft: draftKey(target) }));
    }
  });
}

document.addEventListener("input", ({ target }) => {
  if (target instanceof Element) {
    target.closest("form")?.setAttribute("data-edited", "");
  }
});
const [main, live, status] = ["main", "[data-live]", "#stale"].map((selector) => document.querySelector(selector));
if (main?.hasAttribute("data-posted")) {
  history.replaceState(null, ""); // Reload and Back then get the page, and do not post the form again.
}
window.addEventListener("pageshow", ({ persisted }) => {
  if (persisted) {
    location.reload(); // A page that the browser has kept whole may show another operator, or a form that has been sent.
  }
});
if (live && status) {
  void keepFresh(live, status);
}
if (main) {
  keepDrafts(main); // last, since a browser may forbid storage
}
