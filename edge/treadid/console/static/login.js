// The login page. It imports nothing, since the other scripts are served only after a login.

const SESSION = "/api/v1/session";
const PATIENCE_MS = 20_000;
const NO_PASSWORD = "Nobody can log in yet. Whoever installed this door must set a password on it.";
const SILENT = "The device does not answer. Check that it is running.";

const form = document.querySelector("form");
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;
const enter = () => location.replace(`/${location.hash}`);
let asking = false;

async function logIn() {
  const response = await fetch(SESSION, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify(Object.fromEntries(new FormData(form))),
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  if (response.ok) return enter();
  const { code, error } = await response.json();
  return code === "no_password" ? NO_PASSWORD : sentence(error);
}

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  if (asking) return; // a double click would use up two tries
  asking = true;
  const error = form.querySelector(".error");
  error.textContent = "";
  error.textContent = (await logIn().catch(() => SILENT)) ?? "";
  form.password.select();
  asking = false;
});

async function sayWhy() {
  const { error } = await (await fetch(SESSION)).json();
  const ended = location.search === "?ended" ? "You were logged out." : "";
  form.querySelector("#why").textContent = error?.startsWith("you were") ? sentence(error) : ended;
}

sayWhy().catch(() => {});
