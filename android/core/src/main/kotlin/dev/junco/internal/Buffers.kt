package dev.junco.internal

import dev.junco.JuncoException
import java.nio.ByteBuffer
import java.nio.ByteOrder

internal inline fun requireArgument(isGood: Boolean, message: () -> String) {
    if (!isGood) throw JuncoException.BadArgument(message())
}

/** UTF-8 with a NUL after it. `what` names the text in an error. */
internal fun String.cString(what: String): ByteArray {
    requireArgument('\u0000' !in this) { "$what holds a NUL character; remove it" }
    return encodeToByteArray() + 0
}

/** One [cString] after another. */
internal fun List<String>.cStrings(what: String): ByteArray = flatMap { it.cString(what).asList() }.toByteArray()

/** Never empty, since JNI gives an empty buffer no address. */
internal fun directBuffer(size: Long): ByteBuffer {
    if (size > MAX_BUFFER_BYTES) throw JuncoException.Limit("the input has $size bytes; give at most $MAX_BUFFER_BYTES")
    return ByteBuffer.allocateDirect(size.toInt().coerceAtLeast(1)).order(ByteOrder.nativeOrder())
}

private const val MAX_BUFFER_BYTES = 1 shl 30

internal fun ByteArray.toDirect(): ByteBuffer = directBuffer(size.toLong()).put(this)

internal fun ShortArray.toDirect(): ByteBuffer {
    val buffer = directBuffer(2L * size)
    buffer.asShortBuffer().put(this)
    buffer.limit(2 * size)
    return buffer
}

internal fun IntArray.toDirect(): ByteBuffer {
    val buffer = directBuffer(4L * size)
    buffer.asIntBuffer().put(this)
    return buffer
}

/** The remaining bytes of a buffer of numbers that C is to read where they are. `what` names them in an error. */
internal fun ByteBuffer.remainingInPlace(what: String): ByteBuffer {
    requireArgument(isDirect) { "the buffer of $what is not direct; use a SharedBuffer, or allocateDirect()" }
    requireArgument(order() == ByteOrder.nativeOrder()) {
        "the buffer of $what is not in the machine's byte order; call order(ByteOrder.nativeOrder()) before filling it"
    }
    return slice()
}

/** The remaining bytes, starting at the address that JNI sees. They are copied only if they must be. */
internal fun ByteBuffer.remainingAsDirect(): ByteBuffer =
    if (isDirect) slice() else directBuffer(remaining().toLong()).put(duplicate())
