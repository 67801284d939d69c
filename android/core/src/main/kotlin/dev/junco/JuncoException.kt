package dev.junco

/**
 * Any failure of junco's. The message names the cause and the remedy, and the engine and its
 * conversations stay usable. Later versions add subclasses.
 */
public open class JuncoException internal constructor(message: String, cause: Throwable? = null) :
    RuntimeException(message, cause) {
    /** An argument is out of range. */
    public class BadArgument(message: String) : JuncoException(message)

    /** The engine or conversation is closed, or the engine is not initialized. */
    public class BadState(message: String) : JuncoException(message)

    /** A file could not be opened, read, written or mapped. */
    public class Io(message: String, cause: Throwable? = null) : JuncoException(message, cause)

    /** A model, image or clip is damaged. */
    public class Format(message: String, cause: Throwable? = null) : JuncoException(message, cause)

    /** The input is valid, but junco cannot run it. */
    public class Unsupported(message: String, cause: Throwable? = null) : JuncoException(message, cause)

    /** Native memory ran out, or the budget is too small. */
    public class OutOfMemory(message: String) : JuncoException(message)

    /** The prompt does not fit the context. The conversation is as it was. */
    public class ContextFull(message: String) : JuncoException(message)

    /** [Conversation.cancelProcess] or a close stopped work other than a reply. */
    public class Cancelled(message: String) : JuncoException(message)

    /** The model's chat template is invalid, or refused the messages. */
    public class Template(message: String) : JuncoException(message)

    /** The input is past a documented limit. */
    public class Limit(message: String) : JuncoException(message)

    /**
     * With [EngineConfig.strict], a part could not run on its first choice. Or a device failed in
     * [Conversation.prefill] while the cache held what cannot be read again, and the cache is now empty.
     */
    public class Placement(message: String) : JuncoException(message)

    /** A download failed. If it [isTemporary], trying later carries on from where it stopped. */
    public class Download(message: String, public val isTemporary: Boolean, cause: Throwable? = null) :
        JuncoException(message, cause)

    internal companion object {
        /** By `junco_status`. */
        fun of(status: Int, message: String): JuncoException = when (status) {
            1 -> BadArgument(message)
            2 -> Io(message)
            3 -> Format(message)
            4 -> Unsupported(message)
            5 -> OutOfMemory(message)
            6 -> ContextFull(message)
            7 -> Cancelled(message)
            8 -> Template(message)
            9 -> Limit(message)
            10 -> Placement(message)
            else -> JuncoException(message)
        }
    }
}
