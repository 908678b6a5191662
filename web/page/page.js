// Refreshes the figures in place, so that the reader keeps their place and focus. A failure leaves the last ones.
setInterval(async () => {
  let fresh;
  try {
    const reply = await fetch(location.href, {signal: AbortSignal.timeout(20000)});
    fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {}
  const stale = document.getElementById("stale");
  stale.hidden = !!fresh?.getElementById("stale");
  if (!stale.hidden) return;
  // A link is known again by where it is and leads, since others may have come or gone before it.
  const identity = link => link.closest("[id]")?.id + " " + link.getAttribute("href");
  const focused = document.activeElement.matches("a") && identity(document.activeElement);
  const alike = () => [...document.links].filter(link => identity(link) === focused);
  const index = alike().indexOf(document.activeElement);
  for (const part of ["header .pill", "nav", "main", "footer"]) {
    document.querySelector(part).replaceWith(fresh.querySelector(part));
  }
  document.title = fresh.title;
  (alike()[index] ?? alike()[0])?.focus({preventScroll: true});
}, 30000);
