package dev.junco.internal

import java.nio.ByteBuffer
import java.nio.ByteOrder
import kotlin.time.Duration
import kotlin.time.Duration.Companion.seconds

/** A struct from C, read in order: numbers of eight bytes, and then strings that each end in a NUL. */
internal class Record(private val bytes: ByteArray) {
    private val numbers = ByteBuffer.wrap(bytes).order(ByteOrder.nativeOrder())
    private var at = 0

    fun long(): Long {
        val number = numbers.getLong(at)
        at += Long.SIZE_BYTES
        return number
    }

    fun int(): Int = long().coerceAtMost(Int.MAX_VALUE.toLong()).toInt()

    fun boolean(): Boolean = long() != 0L

    fun double(): Double = Double.fromBits(long())

    fun duration(): Duration = double().seconds

    fun string(): String {
        val start = at
        while (bytes[at] != 0.toByte()) at++
        return bytes.decodeToString(start, at++)
    }

    companion object {
        /** `fill` puts as many records as fit into the array, and returns how many there are. */
        fun readAll(fill: (Array<ByteArray?>) -> Int): List<Record> {
            var records = arrayOfNulls<ByteArray>(32)
            while (fill(records) > records.size) records = arrayOfNulls(2 * records.size)
            return records.filterNotNull().map(::Record)
        }
    }
}
