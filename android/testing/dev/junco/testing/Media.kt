package dev.junco.testing

import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.math.sin

fun littleEndian(size: Int, fill: ByteBuffer.() -> Unit): ByteArray =
    ByteBuffer.allocate(size).order(ByteOrder.LITTLE_ENDIAN).apply(fill).array()

/** A rising tone. */
fun chirp(count: Int) = ShortArray(count) { (12_000 * sin(it * (0.05 + it * 1e-6))).toInt().toShort() }

fun ShortArray.bytes() = littleEndian(2 * size) { asShortBuffer().put(this@bytes) }

fun chunk(tag: String, body: ByteArray, size: Int = body.size) =
    tag.toByteArray() + littleEndian(4) { putInt(size) } + body + ByteArray(body.size % 2)

fun wavFormat(encoding: Int = 1, channels: Int = 1, bits: Int = 16, sampleBytes: Int = bits / 8, rate: Int = 16_000) =
    littleEndian(16) {
        putShort(encoding.toShort()).putShort(channels.toShort()).putInt(rate).putInt(rate * channels * sampleBytes)
        putShort((channels * sampleBytes).toShort()).putShort(bits.toShort())
    }

fun riff(vararg chunks: ByteArray) = chunk("RIFF", chunks.fold("WAVE".toByteArray(), ByteArray::plus))

fun wav(samples: ByteArray, format: ByteArray = wavFormat()) = riff(chunk("fmt ", format), chunk("data", samples))

/** The JPEG with an EXIF orientation, as a camera writes it. */
fun withOrientation(jpeg: ByteArray, orientation: Int): ByteArray {
    val directory = littleEndian(22) { putInt(8).putShort(1).putShort(0x112).putShort(3).putInt(1).putInt(orientation) }
    val exif = "Exif\u0000\u0000II*\u0000".toByteArray() + directory
    val marker = byteArrayOf(-1, 0xE1.toByte(), 0, (exif.size + 2).toByte())
    return jpeg.copyOf(2) + marker + exif + jpeg.copyOfRange(2, jpeg.size)
}
