package dev.junco.store

import dev.junco.ModelInfo
import java.io.File

/**
 * A model in a [ModelStore], whole or not.
 *
 * @property file Where it is, or will be. For a split model it is the first part.
 * @property sizeBytes What has arrived.
 * @property wholeBytes What it has when it is whole, if that is known yet.
 * @property problem Why it is not ready, and the remedy, unless time alone will do.
 * @property info Null until it is whole.
 * @property isMmproj It holds a model's encoders, and cannot run alone.
 * @property mmproj The file of the store whose encoders fit this model.
 * @property remote Where it is being downloaded from, without the token.
 */
public data class StoredModel internal constructor(
    val file: File,
    val state: ModelState,
    val sizeBytes: Long,
    val wholeBytes: Long? = null,
    val problem: String? = null,
    val info: ModelInfo? = null,
    val isMmproj: Boolean = false,
    val mmproj: File? = null,
    val remote: RemoteFile? = null,
) {
    val name: String get() = file.name
}

/** Later versions add states, which is why it is not an enum. */
public class ModelState private constructor(private val name: String) {
    override fun toString(): String = name

    public companion object {
        @JvmField public val READY: ModelState = ModelState("READY")

        /** Something is writing it, such as `adb push`. */
        @JvmField public val COPYING: ModelState = ModelState("COPYING")

        @JvmField public val DOWNLOADING: ModelState = ModelState("DOWNLOADING")

        /** A download that has not begun, or has stopped and can carry on. */
        @JvmField public val WAITING: ModelState = ModelState("WAITING")

        /** Sound as far as it goes, but nothing is writing the rest. */
        @JvmField public val CUT_OFF: ModelState = ModelState("CUT_OFF")

        /** No more bytes would mend it, or it cannot be read. */
        @JvmField public val DAMAGED: ModelState = ModelState("DAMAGED")

        /** A sound file that junco cannot run. */
        @JvmField public val UNSUPPORTED: ModelState = ModelState("UNSUPPORTED")
    }
}
