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
const PATIENCE_MS = 8000; // doubles with each wait in vain, so that a slow line gets through
const TROUBLES = {
  offline: "No connection.",
  slow: "The connection is slow.",
  server: "The test's server is not answering.",
  clip: "This recording is missing from the server. Please tell whoever sent you the link.",
};

const $ = (id) => document.getElementById(id);
const say = (text) => { $("status").textContent = text; };
const audio = new Audio();
let trial, introduced, playing, sounds = {}, heard = new Set(), busy = false, saving = false;

// One try. It gives a sound, a trial or a `problem`. Any other answer is a proxy's, and not ours.
async function request(path, options, patience) {
  const control = new AbortController();
  const timer = setTimeout(() => control.abort(), patience);
  try {
    const response = await fetch(`${location.pathname}/${path}`, { ...options, signal: control.signal });
    const type = response.headers.get("Content-Type") ?? "";
    if (response.ok && type.startsWith("audio/")) return await response.blob();
    const answer = type.startsWith("application/json") ? await response.json() : {};
    return answer.problem || answer.total ? answer : { problem: "server" };
  } catch {
    return { problem: control.signal.aborted ? "slow" : "offline" };
  } finally {
    clearTimeout(timer);
  }
}

// Ask until the server answers. Sending a rating twice is safe.
async function ask(path, options) {
  for (let patience = PATIENCE_MS; ;) {
    const answer = await request(path, options, patience);
    if (!(answer.problem in TROUBLES)) return answer;
    if (answer.problem === "slow") patience = Math.min(2 * patience, 16 * PATIENCE_MS);
    const stake = options ? "Keep this page open to save this answer" : "Your answers so far are saved";
    say(`${TROUBLES[answer.problem]} Trying again. ${stake}.`);
    await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
  }
}

function showOnly(id) {
  for (const section of ["instructions", "trial", "finished"]) $(section).hidden = section !== id;
  $(id)?.querySelector("h2")?.focus();
}

async function show(next) {
  audio.pause();
  playing = null;
  trial = next;
  if (trial.problem) {
    showOnly();
    return say("This link is not valid. Please open the whole link that you were sent.");
  }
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
  say("Loading…");
  for (const which of scale.players) {
    const sound = await ask(`${trial.position}/${which}`);
    if (sound.problem) return show(await ask("trial")); // another tab has moved on
    sounds[which] = URL.createObjectURL(sound);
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
  $("next").textContent = saving ? "Saving…" : "Save and continue";
  $("next").disabled = $("answers").disabled || !$("choices").querySelector(":checked");
}

const firstUnheard = () => SCALES[trial.scale].players.find((which) => !heard.has(which));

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
  const unheard = firstUnheard();
  const choices = $("choices");
  (unheard ? $(unheard) : choices.querySelector(":checked") ?? choices.querySelector("input")).focus();
};

$("start").onclick = () => step(() => {
  introduced = trial.scale;
  return show(trial);
});

$("trial").onchange = refresh;

// On the document, because a click on the background takes the focus out of the form.
document.onkeydown = (event) => {
  if ($("trial").hidden || event.ctrlKey || event.altKey || event.metaKey) return;
  if (event.key === "Enter" && event.target === document.body) {
    event.preventDefault();
    return $(firstUnheard() ?? "next").click();
  }
  if ($("answers").disabled || !/^[1-9]$/.test(event.key)) return;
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
    say("Saving…");
    const answer = await ask(trial.position, {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ score: Number(chosen.value) }),
    });
    if (answer.problem === "refused") say(answer.error);
    else await show(answer);
    saving = false;
    if (trial.scale) refresh();
  });
};

say("Loading…");
await show(await ask("trial"));
