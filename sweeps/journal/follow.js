// When finished trials change, rlsweep replaces the journal's study. A page that shows the old one moves to the new.
let shown;
setInterval(async () => {
  const { study, journal } = await (await fetch("/rlsweep/current")).json();
  const page = location.pathname.match(/^\/dashboard\/studies\/(\d+)(.*)/);
  if (page && study !== null && shown && +page[1] === shown.study && (study !== shown.study || journal !== shown.journal))
    location.replace(`/dashboard/studies/${study}${page[2]}`);
  shown = study === null ? shown : { study, journal };
}, 1000);
