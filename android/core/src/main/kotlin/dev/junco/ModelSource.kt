package dev.junco

import dev.junco.internal.InternalJuncoApi
import dev.junco.internal.cString
import dev.junco.internal.requireArgument
import java.io.File
import java.nio.ByteBuffer

/**
 * Where a GGUF file is. It is used in place, never copied, and must not change while an engine has it.
 * junco-android adds content URIs and assets.
 */
public abstract class ModelSource internal constructor() {
    /** Any part of a split model will do. */
    public class Path(public val path: String) : ModelSource() {
        public constructor(file: File) : this(file.path)

        override fun <T> open(block: (Opened) -> T): T = block(Opened(path = path.cString("the model's path")))
    }

    /**
     * `length` bytes (0: up to the end) at `offset` of an open file, which may be closed once the engine is
     * initialized.
     */
    public class Descriptor(public val fd: Int, public val offset: Long = 0, public val length: Long = 0) :
        ModelSource() {
        override fun <T> open(block: (Opened) -> T): T = block(Opened(fd = fd, offset = offset, length = length))
    }

    /**
     * The remaining bytes of a `MappedByteBuffer` or another direct buffer, which the engine keeps reachable.
     * A buffer holds under 2 GiB, cannot be streamed, and is not counted by the memory budget.
     */
    public class Buffer(buffer: ByteBuffer) : ModelSource() {
        private val bytes = buffer.slice()

        init {
            requireArgument(buffer.isDirect) { "the model's buffer is not direct; map the file, or give its path" }
        }

        override fun <T> open(block: (Opened) -> T): T =
            block(Opened(memory = bytes, length = bytes.capacity().toLong()))
    }

    /** A descriptor that is open only during a call of [use]. */
    @InternalJuncoApi
    public abstract class Lent : ModelSource() {
        public abstract fun <T> use(block: (Descriptor) -> T): T

        override fun <T> open(block: (Opened) -> T): T = use { it.open(block) }
    }

    internal class Opened(
        val path: ByteArray? = null,
        val fd: Int = -1,
        val offset: Long = 0,
        val length: Long = 0,
        val memory: ByteBuffer? = null,
    )

    internal abstract fun <T> open(block: (Opened) -> T): T

    /** For the extensions of junco-android. */
    public companion object
}
