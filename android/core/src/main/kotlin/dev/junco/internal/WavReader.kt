package dev.junco.internal

import dev.junco.Content
import dev.junco.JuncoException
import dev.junco.SampleFormat
import java.io.InputStream
import java.nio.ByteBuffer
import java.nio.ByteOrder

/**
 * Reads WAV files of integer or float samples, the same on every platform. Recorders often leave the
 * sizes at 0 or at their maximum, which the platforms' decoders take for no sound or for damage.
 */
internal class WavReader(private val input: InputStream, private val name: String) {
    private class Layout(val isFloat: Boolean, val channels: Int, val sampleRate: Int, val sampleBytes: Int)

    /** Passes the clip on in pieces. False, before any piece, if it is not such a file. */
    fun read(take: (Content.AudioPcm) -> Unit): Boolean {
        val start = next(12) ?: return false
        if (start.tagAt(0) !in setOf("RIFF", "RF64") || start.tagAt(8) != "WAVE") return false
        var layout: Layout? = null
        while (true) {
            val header = next(8) ?: throw damaged("it ends before its samples")
            val size = header.getInt(4).toUInt().toLong()
            var unread = size + size % 2
            when (header.tagAt(0)) {
                "data" -> {
                    val isUnknown = size == 0L || size >= 0x7FFF_0000
                    if (layout == null) throw damaged("its samples come before their format")
                    readSamples(layout, if (isUnknown) Long.MAX_VALUE else size, take)
                    return true
                }

                "fmt " -> {
                    val format = next(size.coerceAtMost(40).toInt())
                    if (format == null || size < 16) throw damaged("its format is cut off")
                    layout = layoutOf(format) ?: return false
                    unread -= format.capacity()
                }
            }
            skip(unread)
        }
    }

    private fun layoutOf(format: ByteBuffer): Layout? {
        fun numberAt(index: Int) = format.getShort(index).toUShort().toInt()
        val encoding = if (numberAt(0) == EXTENSIBLE && format.capacity() >= 26) numberAt(24) else numberAt(0)
        if (encoding != INTEGERS && encoding != FLOATS) return null
        val channels = numberAt(2)
        if (channels == 0) throw damaged("it has no channels")
        val bits = numberAt(14)
        val leastBytes = (bits + 7) / 8
        // 24 bits may lie in 32.
        val sampleBytes = (numberAt(12) / channels).takeIf { it in leastBytes..4 } ?: leastBytes
        val knownSizes = if (encoding == FLOATS) setOf(4, 8) else 1..4
        if (sampleBytes !in knownSizes) throw damaged("its samples have $bits bits")
        return Layout(encoding == FLOATS, channels, format.getInt(4), sampleBytes)
    }

    private fun readSamples(layout: Layout, size: Long, take: (Content.AudioPcm) -> Unit) {
        val frameBytes = layout.channels * layout.sampleBytes
        val raw = ByteBuffer.allocate((PIECE_BYTES / frameBytes + 1) * frameBytes).order(ByteOrder.LITTLE_ENDIAN)
        val floats = directBuffer(4L * raw.capacity() / layout.sampleBytes)
        var left = size
        do {
            val got = fill(raw.array(), minOf(left, raw.capacity().toLong()).toInt())
            left -= got
            val count = got / frameBytes * layout.channels
            for (i in 0 until count) floats.putFloat(4 * i, layout.sampleAt(raw, i * layout.sampleBytes))
            val piece = floats.duplicate()
            piece.limit(4 * count)
            take(Content.AudioPcm(piece, SampleFormat.FLOAT, layout.sampleRate, layout.channels))
        } while (got == raw.capacity())
    }

    private fun Layout.sampleAt(raw: ByteBuffer, at: Int): Float {
        if (isFloat) return if (sampleBytes == 4) raw.getFloat(at) else raw.getDouble(at).toFloat()
        if (sampleBytes == 1) return (raw.get(at).toUByte().toInt() - 128) / 128f
        var scaled = 0 // the sample, in the high bytes
        for (i in 0 until sampleBytes) scaled = (scaled ushr 8) or (raw.get(at + i).toInt() shl 24)
        return scaled / 2_147_483_648f
    }

    private fun fill(bytes: ByteArray, size: Int): Int {
        var done = 0
        while (done < size) {
            val count = input.read(bytes, done, size - done)
            if (count <= 0) break
            done += count
        }
        return done
    }

    private fun next(size: Int): ByteBuffer? {
        val bytes = ByteArray(size)
        if (fill(bytes, size) < size) return null
        return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN)
    }

    private fun skip(size: Long) {
        var left = size
        while (left > 0) {
            val skipped = next(left.coerceAtMost(8192).toInt()) ?: return
            left -= skipped.capacity()
        }
    }

    private fun ByteBuffer.tagAt(index: Int) = String(array(), index, 4, Charsets.ISO_8859_1)

    private fun damaged(why: String) = JuncoException.Format("the WAV in $name is damaged: $why; save it again")

    private companion object {
        const val INTEGERS = 1
        const val FLOATS = 3
        const val EXTENSIBLE = 0xFFFE
        const val PIECE_BYTES = 1 shl 16
    }
}
