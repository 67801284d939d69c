package dev.junco.desktop

import dev.junco.Content
import dev.junco.JuncoException
import dev.junco.SampleFormat
import dev.junco.internal.MediaInput
import java.io.InputStream
import java.nio.ByteBuffer
import java.nio.ByteOrder
import javax.sound.sampled.AudioFormat
import javax.sound.sampled.AudioInputStream
import javax.sound.sampled.AudioSystem
import javax.sound.sampled.UnsupportedAudioFileException

private const val PIECE_FRAMES = 16_384

internal fun decodeWithJavaSound(input: MediaInput, take: (Content.AudioPcm) -> Unit) {
    input.open().use { bytes ->
        val pcm = openAsShorts(bytes, input.name)
        val channels = pcm.format.channels
        if (channels > 64) {
            throw JuncoException.Limit("there are $channels channels in ${input.name}; mix them down to at most 64")
        }
        while (true) {
            val piece = pcm.readNBytes(PIECE_FRAMES * pcm.format.frameSize)
            if (piece.isEmpty()) break
            take(Content.AudioPcm(ByteBuffer.wrap(piece), SampleFormat.SHORT, pcm.format.sampleRate.toInt(), channels))
        }
    }
}

private fun openAsShorts(bytes: InputStream, name: String): AudioInputStream = try {
    val encoded = AudioSystem.getAudioInputStream(bytes)
    val isBigEndian = ByteOrder.nativeOrder() == ByteOrder.BIG_ENDIAN
    val format = AudioFormat(encoded.format.sampleRate, 16, encoded.format.channels, true, isBigEndian)
    AudioSystem.getAudioInputStream(format, encoded)
} catch (failure: Exception) {
    if (failure !is UnsupportedAudioFileException && failure !is IllegalArgumentException) throw failure
    throw JuncoException.Unsupported(
        "Java cannot decode $name; save it as WAV, or add a javax.sound provider for its format",
        failure,
    )
}
