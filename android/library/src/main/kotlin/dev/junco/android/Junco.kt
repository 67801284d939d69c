package dev.junco.android

import android.app.Application
import android.content.ContentProvider
import android.content.ContentValues
import android.content.Context
import android.database.Cursor
import android.net.Uri

public object Junco {
    @Volatile
    internal var watcher: SystemWatcher? = null
        private set

    /**
     * Lets engines follow the app's visibility, low memory and the thermal status, and find its code cache and
     * its libraries. It happens by itself in the app's main process; any other must call it before it initializes
     * an engine.
     */
    @JvmStatic
    @Synchronized
    public fun install(context: Context) {
        val application = context.applicationContext as Application
        if (watcher?.application !== application) watcher = SystemWatcher(application)
    }
}

/** Android makes an app's providers as it starts, which is all that this one is for. */
internal class JuncoInitializer : ContentProvider() {
    override fun onCreate(): Boolean {
        Junco.install(context!!)
        return true
    }

    override fun query(
        uri: Uri,
        columns: Array<String>?,
        where: String?,
        values: Array<String>?,
        order: String?,
    ): Cursor? = null

    override fun getType(uri: Uri): String? = null

    override fun insert(uri: Uri, row: ContentValues?): Uri? = null

    override fun delete(uri: Uri, where: String?, values: Array<String>?) = 0

    override fun update(uri: Uri, row: ContentValues?, where: String?, values: Array<String>?) = 0
}
