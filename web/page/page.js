// Refreshes the figures in place, so that the reader keeps their place and focus. A failure leaves the last ones.
setInterval(async () => {
  const links = () => [...document.querySelectorAll("main a")];
  let fresh;
  try {
    const reply = await fetch(location.href, {signal: AbortSignal.timeout(20000)});
    fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  } catch {}
  const stale = document.getElementById("stale");
  stale.hidden = !!fresh?.getElementById("stale");
  if (!stale.hidden) return;
  const focused = links().indexOf(document.activeElement);
  for (const part of ["header .pill", "main", "footer"]) {
    document.querySelector(part).replaceWith(fresh.querySelector(part));
  }
  document.title = fresh.title;
  links()[focused]?.focus({preventScroll: true});
}, 30000);
