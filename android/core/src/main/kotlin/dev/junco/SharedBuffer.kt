package dev.junco

import dev.junco.internal.InternalJuncoApi
import dev.junco.internal.Native
import dev.junco.internal.Reaper
import java.nio.ByteBuffer
import java.nio.ByteOrder

/**
 * Memory that the app, the CPU and an engine's device all see, for the tokens, embeddings and logits of
 * [Conversation.prefill]. junco-android gives its `HardwareBuffer`.
 *
 * It has no `close()`, so that [bytes] can never dangle: it outlives its engine, and is freed once neither [bytes]
 * nor any view of it is reachable. The collector does not know its size, so make one and use it again.
 */
public class SharedBuffer internal constructor(internal val pointer: Long, public val sizeBytes: Int) {
    /** Direct, in the machine's byte order, and zeroed at first. */
    public val bytes: ByteBuffer = try {
        Native.bufferBytes(pointer, sizeBytes).order(ByteOrder.nativeOrder())
    } catch (failure: Throwable) {
        Native.closeBuffer(pointer)
        throw failure
    }

    init {
        Reaper.closeAfter(bytes, pointer)
    }

    /** A new `android.hardware.HardwareBuffer`, or null if it is none. */
    @InternalJuncoApi
    public fun newHardwareObject(): Any? = Native.bufferHardware(pointer, bytes)
}
