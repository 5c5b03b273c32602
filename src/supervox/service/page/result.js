// A reply in words, and its evidence on a scale. Users' text goes in as text, never as markup.

const signed = (x) => (x < 0 ? "−" : "+") + Math.abs(x).toFixed(1);

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

const named = (name) => element("bdi", "", name);
const heading = (good, ...words) => element("h2", good ? "yes" : "", ...words);
const note = (text) => element("p", "hint", text);

/** A track for each result, on one scale that has zero in the middle. */
function scale(results) {
  const sizes = results.flatMap(({ score, threshold }) => [score, threshold].map(Math.abs));
  const reach = Math.max(10, Math.ceil(1.05 * Math.max(...sizes)));
  const measure = results[0].llr === null ? "Raw score" : "Log-likelihood ratio";
  const tracks = results.map(({ speaker, score, threshold, accepted }) => {
    const row = document.getElementById("evidence").content.firstElementChild.cloneNode(true);
    row.classList.toggle("yes", accepted);
    row.classList.toggle("against", score < 0);
    row.style.setProperty("--score", `${50 + (50 * score) / reach}%`);
    row.style.setProperty("--threshold", `${50 + (50 * threshold) / reach}%`);
    row.querySelector("bdi").textContent = speaker ?? measure;
    row.querySelector(".value").textContent = signed(score);
    row.querySelector(".track").ariaLabel = `${measure} ${signed(score)}`;
    return row;
  });
  const ends = [`−${reach} different`, "0", `same +${reach}`];
  return [
    ...tracks,
    element("div", "axis", ...ends.map((text) => element("span", "", text))),
    note(`The upright line is the threshold, ${signed(results[0].threshold)}.`),
  ];
}

export function holdings({ recordings, seconds }) {
  return `${recordings} recording${recordings === 1 ? "" : "s"} · ${seconds.toFixed(0)} s`;
}

const verdict = (reply, ...words) =>
  [heading(reply.accepted, ...words), element("p", "", reply.sentence), ...scale([reply])];

export const views = {
  enroll: ({ speaker, added }) => [
    heading(true, added ? "Enrolled " : "Already enrolled for ", named(speaker.name)),
    element("p", "", `${holdings(speaker)} of speech`),
    note("A recording from another day or another microphone will help most."),
  ],
  verify: (reply, name) =>
    verdict(reply, reply.accepted ? "Accepted as " : "Not accepted as ", named(name)),
  compare: (reply) =>
    verdict(reply, `${reply.accepted ? "Accepted" : "Not accepted"} as the same speaker`),
  identify: ({ speaker, candidates, searched, caveats }) => [
    speaker === null ? heading(false, "Nobody known") : heading(true, "Identified as ", named(speaker)),
    element("p", "", `Searched ${searched} enrolled. The more there are, the higher the threshold.`),
    ...(candidates.length ? scale(candidates) : []),
    ...caveats.map((caveat) => note(`Note: ${caveat}.`)),
  ],
};
