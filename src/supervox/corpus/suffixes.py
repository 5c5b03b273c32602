"""Which file names are taken for audio. Nothing heavy is imported here."""

# Files that telephone exchanges write with no header: suffix -> (FFmpeg's demuxer, rate).
HEADERLESS: dict[str, tuple[str, int]] = {
    **dict.fromkeys([".ulaw", ".mulaw", ".ul", ".mu", ".ulw", ".pcmu"], ("mulaw", 8000)),
    **dict.fromkeys([".alaw", ".al", ".alw", ".pcma"], ("alaw", 8000)),
    ".g722": ("g722", 16000),
    ".g729": ("g729", 8000),
    ".gsm": ("gsm", 8000),
    ".sln": ("s16le", 8000),
    ".slin": ("s16le", 8000),
    ".sln44": ("s16le", 44100),
    **{f".sln{khz}": ("s16le", khz * 1000) for khz in (12, 16, 24, 32, 48, 96, 192)},
}

_WITH_HEADER = (
    ".3g2 .3ga .3gp .aac .ac3 .aif .aifc .aiff .amr .ape .asf .au .avi .awb .bwf .caf .dss "
    ".flac .flv .m2ts .m4a .m4b .m4v .mka .mkv .mov .mp2 .mp3 .mp4 .mpeg .mpg .mts .nist .oga .ogg "
    ".ogv .opus .rf64 .snd .sph .spx .ts .voc .w64 .wav .wave .weba .webm .wma .wmv .wv .wv1"
)

AUDIO_SUFFIXES = frozenset([*_WITH_HEADER.split(), *HEADERLESS])
