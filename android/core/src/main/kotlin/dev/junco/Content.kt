package dev.junco

import dev.junco.internal.remainingAsDirect
import dev.junco.internal.requireArgument
import dev.junco.internal.toDirect
import kotlinx.coroutines.flow.Flow
import java.nio.ByteBuffer

/**
 * One part of a message. Media are read when the message is sent, so they must not change before.
 * An image is scaled to fill at most `maxTokens`: from 70 to 1120, and by default the model's 280.
 */
public abstract class Content internal constructor() {
    /** Always plain: a marker such as `<|im_end|>` never becomes a special token. */
    public class Text(public val text: String) : Content()

    /** Any format that the platform decodes. It is turned upright. */
    public class ImageFile(public val path: String, maxTokens: Int? = null) : Content() {
        public val maxTokens: Int? = checkImageTokens(maxTokens)
    }

    /** The bytes of such a file. */
    public class ImageBytes(public val bytes: ByteArray, maxTokens: Int? = null) : Content() {
        public val maxTokens: Int? = checkImageTokens(maxTokens)
    }

    /** The remaining bytes of `pixels`, top row first. A direct buffer, such as a camera's, is not copied here. */
    public class ImagePixels(
        pixels: ByteBuffer,
        public val width: Int,
        public val height: Int,
        public val format: PixelFormat = PixelFormat.RGBA,
        public val strideBytes: Int = width * format.bytes,
        maxTokens: Int? = null,
    ) : Content() {
        public val maxTokens: Int? = checkImageTokens(maxTokens)

        init {
            val rowBytes = width.toLong() * format.bytes
            requireArgument(width > 0 && height > 0 && strideBytes >= rowBytes) {
                "an image cannot have $width x $height pixels and a stride of $strideBytes bytes; check all three"
            }
            val needed = (height - 1L) * strideBytes + rowBytes
            requireArgument(pixels.remaining() >= needed) {
                "the image needs $needed bytes, but ${pixels.remaining()} remain; rewind the buffer"
            }
        }

        internal val pixels: ByteBuffer = pixels.remainingAsDirect()
    }

    /** WAV, or any other format that the platform decodes. */
    public class AudioFile(public val path: String) : Content()

    /** The bytes of such a file. */
    public class AudioBytes(public val bytes: ByteArray) : Content()

    /**
     * The remaining bytes of `samples`, with channels interleaved and in the machine's byte order, as `AudioRecord`
     * gives them.
     */
    public class AudioPcm(
        samples: ByteBuffer,
        public val format: SampleFormat,
        public val sampleRate: Int = 16_000,
        public val channels: Int = 1,
    ) : Content() {
        public constructor(samples: ShortArray, sampleRate: Int = 16_000, channels: Int = 1) :
            this(samples.toDirect(), SampleFormat.SHORT, sampleRate, channels)

        init {
            requireArgument(sampleRate > 0 && channels > 0) {
                "a clip cannot have $channels channels at $sampleRate Hz; check both"
            }
            requireArgument(samples.remaining() % (channels.toLong() * format.bytes) == 0L) {
                "the clip's ${samples.remaining()} bytes are not whole frames of $channels $format samples; " +
                    "check its format"
            }
        }

        internal val frames: Int = samples.remaining() / format.bytes / channels
        internal val samples: ByteBuffer = samples.remainingAsDirect()
    }

    /**
     * Speech as it is recorded. Sending the message collects `samples`, and the model listens meanwhile, so
     * its reply starts as soon as the flow ends. The reply is the same as for the whole clip.
     */
    public class LiveAudio(
        public val samples: Flow<ShortArray>,
        public val sampleRate: Int = 16_000,
        public val channels: Int = 1,
    ) : Content()
}

private fun checkImageTokens(count: Int?): Int? {
    requireArgument(count == null || count in 70..1120) { "an image cannot take $count tokens; give from 70 to 1120" }
    return count
}

/** A byte for each channel. In [RGBA] they are not premultiplied, and what is transparent shows white. */
public enum class PixelFormat(internal val bytes: Int) { RGB(3), RGBA(4) }

/** [FLOAT] has full scale at 1. */
public enum class SampleFormat(internal val bytes: Int) { FLOAT(4), SHORT(2) }
