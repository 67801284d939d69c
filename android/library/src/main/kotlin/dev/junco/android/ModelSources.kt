package dev.junco.android

import android.content.Context
import android.content.res.AssetFileDescriptor
import android.net.Uri
import android.os.ParcelFileDescriptor
import dev.junco.JuncoException
import dev.junco.ModelSource
import java.io.FileNotFoundException
import java.io.IOException

/**
 * A document or another app's file, opened in place. One that is only a stream, as from a cloud drive, must be
 * imported instead.
 */
public fun ModelSource.Companion.of(context: Context, uri: Uri): ModelSource {
    val resolver = context.applicationContext.contentResolver
    return Reopened("$uri", "pick it again, and take its permission as persistable") {
        resolver.openAssetFileDescriptor(uri, "r")
    }
}

/** The descriptor must stay open until the engine is initialized. */
public fun ModelSource.Companion.of(descriptor: ParcelFileDescriptor): ModelSource =
    Reopened("the descriptor", "keep it open until the engine is initialized") {
        AssetFileDescriptor(descriptor.dup(), 0, AssetFileDescriptor.UNKNOWN_LENGTH)
    }

/** An asset, opened inside the APK. */
public fun ModelSource.Companion.asset(context: Context, name: String): ModelSource {
    val assets = context.applicationContext.assets
    return Reopened("the asset '$name'", "check its name, and add \"gguf\" to androidResources.noCompress") {
        assets.openFd(name)
    }
}

private class Reopened(
    private val name: String,
    private val remedy: String,
    private val open: () -> AssetFileDescriptor?,
) : ModelSource.Lent() {
    override fun <T> use(block: (Descriptor) -> T): T = opening(name, remedy, open).use {
        block(Descriptor(it.parcelFileDescriptor.fd, it.startOffset, maxOf(it.declaredLength, 0)))
    }
}

/** Providers refuse in several ways. */
internal fun <T : Any> opening(name: String, remedy: String, open: () -> T?): T = try {
    open() ?: throw FileNotFoundException("its provider is gone")
} catch (failure: Exception) {
    if (failure !is IOException && failure !is SecurityException && failure !is IllegalArgumentException) throw failure
    throw JuncoException.Io("cannot open $name: ${failure.message}; $remedy", failure)
}
