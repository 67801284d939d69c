package dev.junco.android

import android.graphics.Bitmap
import android.graphics.ImageDecoder
import dev.junco.Content
import dev.junco.JuncoException
import dev.junco.internal.MediaInput
import java.nio.ByteBuffer
import kotlin.math.sqrt

/** A copy of the bitmap, in sRGB, as a part of a message. `maxTokens` is as for any image. */
public fun Bitmap.toContent(maxTokens: Int? = null): Content.ImagePixels {
    if (config == Bitmap.Config.HARDWARE) return copy(Bitmap.Config.ARGB_8888, false).toContent(maxTokens)
    val pixels = ByteBuffer.allocateDirect(4 * width * height)
    val rgba = pixels.asIntBuffer() // which is big-endian
    val row = IntArray(width)
    for (y in 0 until height) {
        getPixels(row, 0, width, 0, y, width, 1)
        for (x in row.indices) row[x] = row[x].rotateLeft(8)
        rgba.put(row)
    }
    return Content.ImagePixels(pixels, width, height, maxTokens = maxTokens)
}

/** ImageDecoder turns a photo upright. A camera's 50 megapixels are never in memory at once. */
internal fun decodeWithImageDecoder(input: MediaInput, leastPixels: Int): Content.ImagePixels {
    val source = input.file?.let(ImageDecoder::createSource)
        ?: ImageDecoder.createSource(ByteBuffer.wrap(input.bytes!!))
    val bitmap = try {
        ImageDecoder.decodeBitmap(source) { decoder, info, _ ->
            decoder.allocator = ImageDecoder.ALLOCATOR_SOFTWARE
            val pixels = info.size.width.toDouble() * info.size.height
            decoder.setTargetSampleSize(sqrt(pixels / leastPixels).toInt().coerceAtLeast(1))
        }
    } catch (failure: ImageDecoder.DecodeException) {
        throw JuncoException.Format(
            "Android cannot decode ${input.name}: ${failure.message}; save the image again, as JPEG or PNG",
            failure,
        )
    }
    try {
        return bitmap.toContent()
    } finally {
        bitmap.recycle()
    }
}
