// Recording without a codec, and without the browser's filters, which change a voice.

/** Calls `heard(samples, rate)` as sound arrives. Resolves to a function that stops it. */
export async function listen(heard) {
  if (!navigator.mediaDevices) throw new Error("browsers allow it only on localhost or by HTTPS");
  const stream = await navigator.mediaDevices.getUserMedia({
    audio: { echoCancellation: false, noiseSuppression: false, autoGainControl: false },
  });
  const context = new AudioContext();
  await context.audioWorklet.addModule(new URL("tap.js", import.meta.url));
  const tap = new AudioWorkletNode(context, "tap", { channelCount: 1, channelCountMode: "explicit" });
  tap.port.onmessage = ({ data }) => heard(data, context.sampleRate);
  context.createMediaStreamSource(stream).connect(tap).connect(context.destination);
  return () => {
    tap.port.onmessage = null;
    stream.getTracks().forEach((track) => track.stop());
    context.close();
  };
}

export function wav(samples, rate) {
  const pcm = Int16Array.from(samples, (x) => 32767 * Math.max(-1, Math.min(1, x)));
  const words = (...values) => Uint32Array.from(values);
  const halves = (...values) => Uint16Array.from(values);
  return new File([
    "RIFF", words(36 + pcm.byteLength), "WAVEfmt ", words(16), halves(1, 1), words(rate, 2 * rate),
    halves(2, 16), "data", words(pcm.byteLength), pcm,
  ], "recording.wav");
}
