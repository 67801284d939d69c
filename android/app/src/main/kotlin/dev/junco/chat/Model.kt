package dev.junco.chat

import android.app.ActivityManager
import android.content.Context
import androidx.compose.runtime.getValue
import androidx.compose.runtime.mutableFloatStateOf
import androidx.compose.runtime.mutableStateOf
import androidx.compose.runtime.setValue
import dev.junco.Engine
import dev.junco.EngineConfig
import dev.junco.JuncoException
import dev.junco.store.StoredModel
import kotlinx.coroutines.CoroutineScope
import kotlinx.coroutines.Job
import kotlinx.coroutines.launch

private fun Context.totalMemoryBytes(): Long {
    val memory = ActivityManager.MemoryInfo()
    getSystemService(ActivityManager::class.java).getMemoryInfo(memory)
    return memory.totalMem
}

/** The model that the user chose, and its engine. */
class Model(context: Context, private val scope: CoroutineScope) {
    private val settings = context.getSharedPreferences("settings", Context.MODE_PRIVATE)

    /** Under what Android allows a visible app on a phone of any size. */
    private val budgetBytes = context.totalMemoryBytes() * 2 / 5
    private var opening: Engine? = null
    private var loading: Job? = null

    var stored by mutableStateOf<StoredModel?>(null)
        private set

    /** Null until it is loaded. */
    var engine by mutableStateOf<Engine?>(null)
        private set
    var progress by mutableFloatStateOf(0f)
        private set
    var problem by mutableStateOf<String?>(null)
        private set

    var place by mutableStateOf(Place.named(settings.getString("place", null)) ?: Place.CPU)
        private set

    val diagnostics get() = opening?.diagnostics() ?: "No model is loaded."

    /**
     * Keeps up with the store: takes the chosen model or else the first, and reloads one that was replaced or has
     * gained its encoders.
     */
    fun follow(runnable: List<StoredModel>) {
        val wanted = stored?.name ?: settings.getString("model", null)
        val next = runnable.firstOrNull { it.name == wanted } ?: runnable.firstOrNull()
        if (next == null) unload() else load(next)
    }

    fun choose(model: StoredModel) {
        settings.edit().putString("model", model.name).apply()
        if (problem != null) unload()
        load(model)
    }

    fun choose(next: Place) {
        settings.edit().putString("place", next.name).apply()
        if (next != place) restartOn(next)
    }

    /** For this process only. The new engine's placement starts empty. */
    fun restartOn(next: Place) {
        val model = stored
        unload()
        place = next
        if (model != null) load(model)
    }

    suspend fun awaitEngine(): Engine? {
        loading?.join()
        return engine
    }

    private fun load(model: StoredModel) {
        if (model == stored) return
        unload()
        stored = model
        val config = EngineConfig(
            modelPath = model.file.path,
            mmprojPath = model.mmproj?.path,
            memoryBudgetBytes = budgetBytes.takeIf { model.info?.isLiteRtLm != true },
            backend = place.backend,
            visionBackend = place.backend, // the audio encoder runs only on the CPU
        )
        val next = Engine(config)
        opening = next
        loading = scope.launch {
            try {
                next.initialize { progress = it }
                engine = next
            } catch (failure: JuncoException) {
                if (opening === next) problem = failure.sentence
            }
        }
    }

    fun unload() {
        loading?.cancel()
        opening?.close()
        opening = null
        engine = null
        stored = null
        problem = null
    }
}
