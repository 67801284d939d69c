package dev.junco.desktop

import com.drew.imaging.ImageMetadataReader
import com.drew.metadata.exif.ExifIFD0Directory
import dev.junco.Content
import dev.junco.JuncoException
import dev.junco.internal.MediaInput
import java.awt.color.ColorSpace
import java.awt.image.BufferedImage
import java.nio.ByteBuffer
import javax.imageio.ImageIO
import javax.imageio.stream.MemoryCacheImageInputStream

/** JUNCO_MAX_IMAGE_PIXELS, which is checked here before any pixel is decoded. */
private const val MAX_PIXELS = 1 shl 27

internal fun decodeWithImageIo(input: MediaInput): Content.ImagePixels {
    val image = read(input)
    // Each orientation mirrors the stored columns, the stored rows or both, and those from 5 up then make rows of
    // the columns.
    val orientation = orientationOf(input)
    val mirrorsX = orientation in setOf(2, 3, 7, 8)
    val mirrorsY = orientation in setOf(3, 4, 6, 7)
    val transposes = orientation in 5..8
    val (width, height) = if (transposes) image.height to image.width else image.width to image.height
    val pixels = ByteBuffer.allocateDirect(4 * width * height)
    for (row in 0 until image.height) {
        val y = if (mirrorsY) image.height - 1 - row else row
        image.argbRow(row).forEachIndexed { column, argb ->
            val x = if (mirrorsX) image.width - 1 - column else column
            val index = if (transposes) x * width + y else y * width + x
            pixels.putInt(4 * index, argb.rotateLeft(8))
        }
    }
    return Content.ImagePixels(pixels, width, height)
}

private fun read(input: MediaInput): BufferedImage = input.open().use { bytes ->
    val stream = MemoryCacheImageInputStream(bytes)
    val reader = ImageIO.getImageReaders(stream).asSequence().firstOrNull()
        ?: throw JuncoException.Unsupported("cannot tell the format of ${input.name}; save the image as JPEG or PNG")
    try {
        reader.setInput(stream, true, true)
        // The JPEG reader only warns of a file that is cut off, and paints the rest grey.
        reader.addIIOReadWarningListener { _, warning ->
            check("Truncated" !in warning && "Premature end" !in warning) { "it is cut off" }
        }
        val count = reader.getWidth(0).toLong() * reader.getHeight(0)
        if (count > MAX_PIXELS) {
            throw JuncoException.Limit(
                "there are $count pixels in ${input.name}, past the limit of $MAX_PIXELS; scale it down",
            )
        }
        reader.read(0)
    } catch (failure: Exception) {
        if (failure is JuncoException) throw failure
        throw JuncoException.Format("the image in ${input.name} is damaged: ${failure.message}; save it again", failure)
    } finally {
        reader.dispose()
    }
}

private fun orientationOf(input: MediaInput): Int? = runCatching {
    val metadata = input.open().use(ImageMetadataReader::readMetadata)
    metadata.getFirstDirectoryOfType(ExifIFD0Directory::class.java)?.getInteger(ExifIFD0Directory.TAG_ORIENTATION)
}.getOrNull()

/** `getRGB` takes grey values for linear light, and so brightens them. */
private fun BufferedImage.argbRow(y: Int): IntArray {
    if (colorModel.colorSpace.type != ColorSpace.TYPE_GRAY) return getRGB(0, y, width, 1, null, 0, width)
    fun band(index: Int): List<Int> {
        val fullScale = (1 shl sampleModel.getSampleSize(index)) - 1
        return raster.getSamples(0, y, width, 1, index, null as IntArray?).map { it * 255 / fullScale }
    }
    val grey = band(0)
    val alpha = if (colorModel.hasAlpha()) band(1) else null
    return IntArray(width) { ((alpha?.get(it) ?: 255) shl 24) or (grey[it] * 0x010101) }
}
