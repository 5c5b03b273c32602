// One recording: from the microphone or a file, drawn with the speech that was found in it.
import { listen, wav } from "./microphone.js";

const LONGEST = 60; // seconds from the microphone
const BARS = 160;

const peak = (samples) => samples.reduce((most, x) => Math.max(most, Math.abs(x)), 0);

export class Clip {
  file = null;
  #samples = []; // empty if this browser cannot decode the file
  #seconds = 0;
  #finish = null; // set while recording

  constructor(parent, changed) {
    this.element = document.getElementById("clip").content.firstElementChild.cloneNode(true);
    this.changed = changed;
    parent.append(this.element);
    const chooser = this.#part("input");
    this.#part(".record").onclick = () => (this.#finish ? this.stop() : this.#record());
    this.#part(".choose").onclick = () => chooser.click();
    chooser.onchange = () => {
      this.#open(chooser.files[0]);
      chooser.value = "";
    };
    this.element.ondragover = () => this.element.classList.add("over");
    this.element.ondragleave = () => this.element.classList.remove("over");
    this.element.ondrop = (event) => {
      this.element.classList.remove("over");
      this.#open(event.dataTransfer.files[0]);
    };
    this.#draw();
  }

  /** Without a title, the clip is hidden. */
  set title(text) {
    this.element.hidden = !text;
    this.#part("legend").textContent = text;
    if (!text) this.stop();
  }

  stop() {
    this.#finish?.();
  }

  showSpeech({ seconds, bandwidth, segments, flaws }) {
    this.#seconds ||= segments.at(-1)[1];
    this.#draw(segments);
    const found = `${seconds.toFixed(1)} s of speech, in colour · bandwidth ${bandwidth}`;
    this.#say([this.file.name, found, ...flaws].join(" · "));
  }

  #part(selector) {
    return this.element.querySelector(selector);
  }

  #say(text) {
    this.#part(".hint").textContent = text;
  }

  #hold(file, samples, seconds) {
    [this.file, this.#samples, this.#seconds] = [file, samples, seconds];
    this.#draw();
    this.changed();
  }

  async #open(file) {
    if (!file) return;
    this.stop();
    this.#hold(file, [], 0);
    this.#say(file.name);
    if (file.size > this.mostBytes) return;
    const decoder = new OfflineAudioContext(1, 1, 8000);
    const sound = await decoder.decodeAudioData(await file.arrayBuffer()).catch(() => null);
    if (sound && this.file === file) {
      [this.#samples, this.#seconds] = [sound.getChannelData(0), sound.duration];
      this.#draw(this.segments);
    }
  }

  async #record() {
    const [button, meter] = [this.#part(".record"), this.#part("meter")];
    const [samples, peaks] = [[], []];
    let rate = 1;
    const heard = (block, itsRate) => {
      rate = itsRate;
      samples.push(...block);
      peaks.push(peak(block));
      if (peaks.length % 16 === 0) {
        meter.value = Math.max(meter.min, 20 * Math.log10(peak(peaks.slice(-32))));
        button.textContent = `Stop at ${Math.floor(samples.length / rate)} s`;
        this.#samples = peaks;
        this.#draw();
      }
      if (samples.length + block.length > Math.min(LONGEST, this.mostSeconds) * rate) this.stop();
    };
    this.#finish = () => {}; // while the browser asks for permission
    try {
      const release = await listen(heard);
      this.#finish = () => {
        release();
        this.#finish = null;
        this.element.classList.remove("live");
        [button.textContent, meter.value] = ["Record", meter.min];
        this.#hold(wav(samples, rate), samples, samples.length / rate);
        this.#say(`Recorded ${this.#seconds.toFixed(1)} s.`);
      };
      this.element.classList.add("live");
      this.#say("Recording. Speak as you usually do.");
    } catch (error) {
      this.#finish = null;
      this.#say(`The microphone cannot be used: ${error.message}.`);
    }
  }

  #draw(segments = null) {
    this.segments = segments;
    const canvas = this.#part("canvas");
    const pen = canvas.getContext("2d");
    const [step, width] = [this.#samples.length / BARS, canvas.width / BARS];
    const bars = Array.from({ length: BARS }, (_, i) =>
      peak(this.#samples.slice(i * step, Math.ceil((i + 1) * step))));
    const tallest = Math.max(peak(bars), 0.02);
    pen.clearRect(0, 0, canvas.width, canvas.height);
    bars.forEach((bar, i) => {
      const time = ((i + 0.5) / BARS) * this.#seconds;
      const spoken = segments?.some(([start, end]) => start <= time && time < end);
      const height = 5 + (bar / tallest) * (canvas.height - 5);
      pen.fillStyle = spoken ? getComputedStyle(canvas).color : "#8a90a699";
      pen.fillRect(i * width, (canvas.height - height) / 2, 0.6 * width, height);
    });
  }
}
