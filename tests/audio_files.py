"""Synthetic sounds, and the files that the audio tests make of them."""

import io

import av
import numpy as np

# suffix -> (muxer, encoder, rate)
FORMATS = {
    "wav": ("wav", "pcm_s16le", 16000),
    "24.wav": ("wav", "pcm_s24le", 44100),
    "float.wav": ("wav", "pcm_f32le", 48000),
    "ulaw.wav": ("wav", "pcm_mulaw", 8000),
    "adpcm.wav": ("wav", "adpcm_ms", 8000),
    "w64": ("w64", "pcm_s16le", 16000),
    "aiff": ("aiff", "pcm_s16be", 22050),
    "au": ("au", "pcm_alaw", 8000),
    "caf": ("caf", "pcm_s16le", 16000),
    "flac": ("flac", "flac", 16000),
    "mp3": ("mp3", "libmp3lame", 22050),
    "m4a": ("ipod", "aac", 16000),
    "alac.m4a": ("ipod", "alac", 16000),
    "opus": ("ogg", "libopus", 16000),
    "8k.opus": ("ogg", "libopus", 8000),
    "webm": ("webm", "libopus", 48000),
}


def voice(seconds, rate=16000, seed=0):
    """A buzz that wanders in pitch and comes in syllables; the same sound at any rate."""
    rng = np.random.default_rng(seed)
    time = np.arange(round(seconds * rate)) / rate
    pitch, wander, pace = rng.uniform([100, 0.5, 1.5], [220, 1.5, 2.5])
    phase = 2 * np.pi * pitch * time + 20 * np.sin(2 * np.pi * wander * time)
    buzz = sum(np.sin(k * phase) / k for k in range(2, 10))
    return (0.25 * buzz * np.sin(np.pi * pace * time + seed) ** 4).astype(np.float32)


def encode(samples, muxer, encoder, rate, video=False, options=None):
    """The bytes of a file that holds samples of shape (n,) or (n, channels)."""
    samples = np.ascontiguousarray(samples, np.float32).reshape(len(samples), -1)
    layout = {1: "mono", 2: "stereo"}.get(samples.shape[1], f"{samples.shape[1]}c")
    file = io.BytesIO()
    with av.open(file, "w", format=muxer, container_options=options or {}) as container:
        if video:
            pictures = container.add_stream("mpeg4", rate=5, width=32, height=32)
        track = container.add_stream(encoder, rate=rate, layout=layout) if encoder else None
        if video:
            black = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")
            container.mux(pictures.encode(black) + pictures.encode(None))
        if track:
            for first in range(0, len(samples), 4096):
                piece = samples[first : first + 4096].reshape(1, -1)
                frame = av.AudioFrame.from_ndarray(piece, "flt", layout)
                frame.sample_rate, frame.pts = rate, first
                container.mux(track.encode(frame))
            container.mux(track.encode(None))
    return file.getvalue()


def voice_file(suffix, seconds=2):
    muxer, encoder, rate = FORMATS[suffix]
    return encode(voice(seconds, rate), muxer, encoder, rate)


class ShortenWriter:
    """Writes a shorten stream field by field."""

    def __init__(self, kind, channels, block, version=2, order=4, means=4):
        self.bits, self.version, self.channels = [], version, channels
        for value in (kind, channels, block, order, means, 0):
            self.long(value)

    def unsigned(self, value, bits):
        self.bits.append("0" * (value >> bits) + f"{value % (1 << bits) + (1 << bits):b}")

    def signed(self, value, bits):
        self.unsigned(2 * value if value >= 0 else -2 * value - 1, bits + 1)

    def long(self, value):
        self.unsigned(value.bit_length(), 2)
        self.unsigned(value, value.bit_length())

    def stream(self):
        bits = "".join(self.bits) + "0100"  # QUIT
        bits += "0" * (-len(bits) % 32)
        return b"ajkg" + bytes([self.version]) + int(bits, 2).to_bytes(len(bits) // 8)

    def sphere(self, coding="ulaw", count=0):
        coding += ",embedded-shorten-v2.00"
        header = (
            f"NIST_1A\n   1024\nsample_rate -i 8000\nchannel_count -i {self.channels}\n"
            f"sample_count -i {count}\nsample_n_bytes -i {2 if 'pcm' in coding else 1}\n"
            f"sample_coding -s{len(coding)} {coding}\nend_head\n"
        )
        return header.encode().ljust(1024) + self.stream()


def random_shorten(seed, kind, channels=2, shift=0, version=2, means=4, blocks=12, block=64):
    """Every kind of block, with residuals so small that the samples stay in range."""
    rng = np.random.default_rng(seed)
    writer = ShortenWriter(kind, channels, block, version, means=means)
    writer.unsigned(6, 2)
    writer.unsigned(shift, 2)
    for index in range(blocks):
        for _ in range(channels):
            # The higher differences follow silence, or they would run away.
            command = int(rng.choice([2, 3]) if index % 4 == 1 else rng.choice([0, 1, 7]))
            command = 8 if index % 4 == 0 else command
            writer.unsigned(command, 2)
            if command == 8:
                continue
            writer.unsigned(1, 3)
            residuals = rng.integers(-2, 4, block + 1)
            if command == 7:
                writer.unsigned(3, 2)
                for weight in rng.integers(-8, 8, 3):
                    writer.signed(int(weight), 5)
            elif command:
                residuals = np.diff(residuals, command, prepend=[0] * command)
            for residual in residuals[:block]:
                writer.signed(int(residual), 1)
    return writer


def mutate(data, rng):
    """Damage a file as disks, networks and careless programs do."""
    data = bytearray(data)
    for _ in range(rng.integers(1, 6)):
        at = int(rng.integers(min(len(data), rng.choice([64, 1200, len(data)])) + 1))
        size = int(rng.choice([1, 2, 4, 200]))
        match rng.integers(6):
            case 0 | 1:
                data[at : at + size] = rng.bytes(size)
            case 2:
                data[at : at + size] = bytes([rng.choice([0, 0x7F, 0xFF])]) * size
            case 3:
                del data[at : at + size]
            case 4:
                data[at : at + 1] = bytes([rng.integers(40)])
            case 5:
                del data[rng.integers(len(data) + 1) :]
    return bytes(data)
