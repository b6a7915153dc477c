// Runs before optuna-dashboard's own script.

// The contour that the browser draws drops parameters of 0, and misplaces all trials after one that is not complete.
// This is the dashboard's setting for Optuna's own plots.
localStorage.plotBackendRendering ??= "true";

// When finished trials change, rlsweep replaces the journal's study. A page that shows the old one moves to the new.
let shown;
setInterval(async () => {
  const now = await (await fetch("/rlsweep/current")).json();
  const page = location.pathname.match(/^\/dashboard\/studies\/(\d+)(.*)/);
  if (now.study === null) return;
  const gone = page && !now.studies.includes(+page[1]);
  if (gone || (page && shown && now.journal !== shown.journal))
    location.replace(`/dashboard/studies/${now.study}${page[2]}`);
  shown = now;
}, 1000);
