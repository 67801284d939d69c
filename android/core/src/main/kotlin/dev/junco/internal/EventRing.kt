package dev.junco.internal

import dev.junco.ReplyEvent
import dev.junco.ToolCall
import java.nio.ByteBuffer

/** The reading end of the ring that android/jni/ring.h describes. One thread at a time may drain it. */
internal class EventRing(private val capacity: Int = 1 shl 16) {
    val memory: ByteBuffer = directBuffer(DATA.toLong() + capacity).putInt(CAPACITY, capacity)
    private val text = ByteArray(256)
    private var read = 0
    private val toolName = StringBuilder()
    private val toolArguments = StringBuilder()

    @Volatile
    private var barrier = 0

    /** Android has no fences before API level 33, but nothing crosses a volatile write followed by a volatile read. */
    private fun fence(): Int {
        barrier = 0
        return barrier
    }

    /** Passes on every event that has been written so far. After an exception the writer waits for nothing. */
    fun drain(consume: (ReplyEvent) -> Unit) {
        try {
            readAll(consume)
        } catch (failure: Throwable) {
            memory.putInt(ABANDONED, 1)
            throw failure
        }
    }

    private fun readAll(consume: (ReplyEvent) -> Unit) {
        val written = memory.getInt(WRITTEN)
        fence()
        while (read != written) {
            val word = intAt(0)
            val size = word ushr 8
            val event = when (val kind = word and 0xFF) {
                PREFILL -> ReplyEvent.Prefill(readTokens = intAt(4), promptTokens = intAt(8))
                TOKEN -> ReplyEvent.Token(intAt(4))
                THOUGHT -> ReplyEvent.Thought(textOf(size))
                TEXT -> ReplyEvent.Text(textOf(size))
                ENCODE -> ReplyEvent.Encoded(imageTokens = intAt(4), audioTokens = intAt(8))
                TOOL_NAME -> null.also { toolName.append(textOf(size)) }
                TOOL_ARGUMENTS -> null.also { toolArguments.append(textOf(size)) }
                TOOL_CALL -> ReplyEvent.Call(ToolCall(toolName.take(), toolArguments.take()))
                else -> error("junco's native library wrote the unknown event $kind")
            }
            event?.let(consume)
            read += (4 + size + 3) / 4 * 4
        }
        fence()
        memory.putInt(READ, read)
    }

    private fun StringBuilder.take() = toString().also { clear() }

    private fun indexOf(offset: Int) = DATA + ((read + offset) and (capacity - 1))

    private fun intAt(offset: Int) = memory.getInt(indexOf(offset))

    private fun textOf(size: Int): String {
        for (i in 0 until size) text[i] = memory.get(indexOf(4 + i))
        return text.decodeToString(0, size)
    }

    private companion object {
        const val WRITTEN = 0
        const val CAPACITY = 4
        const val READ = 8
        const val ABANDONED = 12
        const val DATA = 16

        // junco_event_kind
        const val PREFILL = 1
        const val TOKEN = 2
        const val THOUGHT = 3
        const val TEXT = 4
        const val ENCODE = 5
        const val TOOL_CALL = 6

        // The pieces of a call, which come before it.
        const val TOOL_NAME = 254
        const val TOOL_ARGUMENTS = 255
    }
}
