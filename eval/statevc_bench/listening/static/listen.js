// One listener's sitting. The server holds all state, so a reload or a restart loses nothing.

const SCALES = {
  naturalness: {
    title: "Part 1 of 2: naturalness",
    task: "You will hear one recording at a time. Say how natural it sounds: how much like a real person speaking. Ignore what is said.",
    question: "How natural does the recording sound?",
    answers: ["Bad", "Poor", "Fair", "Good", "Excellent"],
    players: ["clip"],
  },
  similarity: {
    title: "Part 2 of 2: similarity",
    task: "You will hear a reference voice and a recording. Say whether they are the same person. Ignore the words and the sound quality.",
    question: "Is the recording the same person as the reference?",
    answers: ["Different, sure", "Different, not sure", "Same, not sure", "Same, sure"],
    players: ["reference", "clip"],
  },
};
const NAMES = { reference: "reference", clip: "recording" };
const RETRY_MS = 1500;

const $ = (id) => document.getElementById(id);
const say = (text) => { $("status").textContent = text; };
const audio = new Audio();
let trial, introduced, playing, sounds = {}, heard = new Set(), busy = false, saving = false;

// Ask until the server answers. Sending a rating twice is safe.
async function ask(path, options, read = "json") {
  for (;;) {
    try {
      const response = await fetch(`${location.pathname}/${path}`, options);
      if (response.ok || response.status === 409) return await response[read]();
      if (response.status === 404) return null;
    } catch { /* no connection */ }
    say("No connection. Trying again; your earlier answers are saved.");
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function showOnly(id) {
  for (const section of ["instructions", "trial", "finished"]) $(section).hidden = section !== id;
  $(id).querySelector("h2")?.focus();
}

async function show(next) {
  audio.pause();
  playing = null;
  trial = next;
  if (!trial) return say("This link is not valid.");
  say("");
  if (trial.position === trial.total) return showOnly("finished");
  const scale = SCALES[trial.scale];
  if (introduced !== trial.scale) {
    $("instructions").querySelector("h2").textContent = scale.title;
    $("task").textContent = scale.task;
    $("start").textContent = trial.position ? "Continue" : "Start";
    return showOnly("instructions");
  }

  Object.values(sounds).forEach(URL.revokeObjectURL);
  sounds = {};
  for (const which of scale.players) {
    const blob = await ask(`${trial.position}/${which}`, {}, "blob");
    if (!blob) return show(await ask("trial")); // another tab has moved on
    sounds[which] = URL.createObjectURL(blob);
  }
  say("");
  heard = new Set();
  $("count").textContent = `${scale.title}. Trial ${trial.position + 1} of ${trial.total}${trial.practice ? " (practice)" : ""}`;
  Object.assign($("progress"), { max: trial.total, value: trial.position });
  $("answers").querySelector("legend").textContent = scale.question;
  $("choices").replaceChildren(...scale.answers.map((text, i) => {
    const label = document.createElement("label");
    const input = Object.assign(document.createElement("input"), { type: "radio", name: "score", value: i + 1 });
    label.append(input, `${i + 1}: ${text}`);
    return label;
  }));
  refresh();
  showOnly("trial");
  $(scale.players[0]).focus();
}

function refresh() {
  const { players } = SCALES[trial.scale];
  for (const [which, name] of Object.entries(NAMES)) {
    $(which).hidden = !players.includes(which);
    $(which).textContent = playing === which ? `Playing the ${name}…` : `Play the ${name}${heard.has(which) ? " again" : ""}`;
  }
  // An answer that is on its way can't be changed: the server keeps the first that it gets.
  $("answers").disabled = saving || !players.every((which) => heard.has(which));
  $("next").disabled = $("answers").disabled || !$("choices").querySelector(":checked");
}

// Run one step at a time, so that a double click does nothing twice.
async function step(action) {
  if (busy) return;
  busy = true;
  try { await action(); } finally { busy = false; }
}

for (const which of Object.keys(NAMES)) {
  $(which).onclick = () => {
    if (busy) return;
    playing = which;
    audio.src = sounds[which];
    audio.play().catch((error) => {
      if (error.name !== "AbortError") say("The recording could not be played. Please reload the page.");
    });
    refresh();
  };
}

audio.onended = () => {
  if (!playing) return;
  heard.add(playing);
  playing = null;
  refresh();
  const unheard = SCALES[trial.scale].players.find((which) => !heard.has(which));
  const choices = $("choices");
  (unheard ? $(unheard) : choices.querySelector(":checked") ?? choices.querySelector("input")).focus();
};

$("start").onclick = () => step(() => {
  introduced = trial.scale;
  return show(trial);
});

$("trial").onchange = refresh;

$("trial").onkeydown = (event) => {
  if ($("answers").disabled || event.ctrlKey || event.altKey || event.metaKey || !/^[1-9]$/.test(event.key)) return;
  const choice = $("choices").querySelectorAll("input")[event.key - 1];
  choice?.click();
  choice?.focus();
};

$("trial").onsubmit = (event) => {
  event.preventDefault();
  const chosen = $("choices").querySelector(":checked");
  if (!chosen) return;
  step(async () => {
    saving = true;
    refresh();
    const answer = await ask(trial.position, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ score: Number(chosen.value) }),
    });
    if (!answer?.error) await show(answer);
    else say(answer.error);
    saving = false;
    if (trial?.scale) refresh();
  });
};

await show(await ask("trial"));
