package dev.junco.chat

import android.app.Application
import android.content.Context
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.MainScope
import kotlinx.coroutines.cancel

class ChatApplication : Application() {
    /** It belongs to the process, so that rotating or leaving the activity stops nothing. */
    var state: AppState? = null
}

/** All that the screens show. It is read and changed only on the main thread. */
class AppState(context: Context, private val scope: CoroutineScope = MainScope()) {
    val work = Work(context, scope)
    val library = Library(context, work)
    val model = Model(context, scope)
    val chat = Chat(context, scope, work, model)
    val benchmark = Benchmark(work, library.store, model)

    suspend fun watchModels() = library.store.watch().collect { models ->
        library.models = models
        model.follow(models.filter { it.canChat })
    }

    fun close() {
        scope.cancel()
        model.unload()
    }
}

val Context.appState: AppState
    get() {
        val application = applicationContext as ChatApplication
        return application.state ?: AppState(application).also { application.state = it }
    }
