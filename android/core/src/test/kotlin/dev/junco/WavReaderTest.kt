package dev.junco

import dev.junco.internal.WavReader
import dev.junco.testing.assertRefused
import dev.junco.testing.bytes
import dev.junco.testing.chirp
import dev.junco.testing.chunk
import dev.junco.testing.littleEndian
import dev.junco.testing.riff
import dev.junco.testing.wav
import dev.junco.testing.wavFormat
import java.nio.ByteOrder
import kotlin.random.Random
import kotlin.test.Test
import kotlin.test.assertEquals
import kotlin.test.assertNull
import kotlin.test.assertTrue

private fun decode(file: ByteArray): List<Float>? {
    val samples = mutableListOf<Float>()
    val isWav = WavReader(file.inputStream(), "it").read { piece ->
        repeat(piece.frames * piece.channels) {
            samples += piece.samples.order(ByteOrder.nativeOrder()).getFloat(4 * it)
        }
    }
    return samples.takeIf { isWav }
}

private fun readOrRefuse(file: ByteArray) = try {
    assertTrue(decode(file).orEmpty().size <= file.size)
} catch (_: JuncoException) {
}

/** Jazzer's target. It cannot guess the tags, so its bytes also become the contents of the chunks. */
object WavFuzzer {
    @JvmStatic
    fun fuzzerTestOneInput(bytes: ByteArray) {
        val cut = minOf(bytes.size, bytes.lastOrNull()?.toUByte()?.toInt() ?: 0)
        readOrRefuse(riff(bytes))
        readOrRefuse(riff(chunk("fmt ", bytes.copyOf(cut)), "data".toByteArray() + bytes.copyOfRange(cut, bytes.size)))
    }
}

class WavReaderTest {
    private val shorts = chirp(70_000)
    private val expected = shorts.map { it / 32768f }
    private val format = chunk("fmt ", wavFormat())

    @Test
    fun `every kind of sample gives the same values`() {
        val padded = { size: Int ->
            littleEndian(size * shorts.size) { shorts.forEach { put(ByteArray(size - 2)).putShort(it) } }
        }
        val extension = littleEndian(24) { putShort(22).putShort(24).putInt(3).putShort(1) }
        val extensible = wavFormat(0xFFFE, channels = 2, bits = 24) + extension
        val doubles = littleEndian(8 * shorts.size) { expected.forEach { putDouble(it.toDouble()) } }
        val files = listOf(
            wav(shorts.bytes()),
            wav(padded(3), wavFormat(bits = 24)),
            wav(padded(4), wavFormat(bits = 24, sampleBytes = 4)),
            wav(padded(4), wavFormat(bits = 32)),
            wav(padded(3), extensible),
            wav(littleEndian(4 * shorts.size) { expected.forEach(::putFloat) }, wavFormat(3, bits = 32)),
            wav(doubles, wavFormat(3, bits = 64)),
        )
        files.forEachIndexed { index, file -> assertTrue(expected == decode(file), "file $index") }
        assertEquals(listOf(-1f, 0f, 0.5f), decode(wav(byteArrayOf(0, -128, -64), wavFormat(bits = 8))))
    }

    @Test
    fun `headers as recorders leave them`() {
        val data = shorts.bytes()
        val wrongSizes = listOf(0, -1, 0x7FFF_F000, data.size + 1000)
        val otherChunks = riff(
            chunk("JUNK", ByteArray(20_001)),
            format,
            chunk("LIST", ByteArray(3)),
            chunk("data", data),
            chunk("id3 ", ByteArray(64)),
        )
        val oddChunks = riff(chunk("fmt ", wavFormat(sampleBytes = 0) + ByteArray(35)), chunk("data", data + 0))
        val files = wrongSizes.map { riff(format, chunk("data", data, size = it)) } + listOf(otherChunks, oddChunks)
        files.forEachIndexed { index, file -> assertTrue(expected == decode(file), "file $index") }
    }

    @Test
    fun `other formats are left to the platform, and damage is named`() {
        assertNull(decode("OggS and more of it".toByteArray()))
        assertNull(decode(wav(ByteArray(8), wavFormat(encoding = 7, bits = 8))))
        assertRefused<JuncoException.Format>("before its samples") { decode(riff(format)) }
        assertRefused<JuncoException.Format>("before their format") {
            decode(riff(chunk("data", ByteArray(2)), format))
        }
        assertRefused<JuncoException.Format>("no channels") { decode(wav(ByteArray(2), wavFormat(channels = 0))) }
        assertRefused<JuncoException.Format>("0 bits") { decode(wav(ByteArray(2), wavFormat(bits = 0))) }
    }

    @Test
    fun `a changed or cut header is read or refused`() {
        val random = Random(4)
        val sound = wav(ByteArray(40))
        repeat(3000) {
            val file = sound.copyOf(sound.size - random.nextInt(50))
            repeat(3) {
                val at = random.nextInt(12, file.size)
                file[at] = listOf(0, -1, 127, random.nextInt()).random(random).toByte()
            }
            readOrRefuse(file)
        }
    }
}
