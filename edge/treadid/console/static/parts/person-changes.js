// Requests that change a person. The device refuses one if someone else has changed them first.

import { get, send, url } from "../api.js";
import { askAbout } from "../dialog.js";

export function changePerson({ id, version }, method, path, body) {
  return send(method, `/people/${id}${path}`, { body, version });
}

export function askAboutPerson(person, describe) {
  const reload = async () => (await get(url(`/people/${person.id}`))).person;
  askAbout(person, reload, describe);
}
