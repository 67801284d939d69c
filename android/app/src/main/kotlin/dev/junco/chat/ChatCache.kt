package dev.junco.chat

import dev.junco.Conversation
import dev.junco.ConversationConfig
import dev.junco.Engine
import dev.junco.JuncoException
import dev.junco.Message
import kotlinx.coroutines.Dispatchers
import kotlinx.coroutines.sync.Mutex
import kotlinx.coroutines.sync.withLock
import kotlinx.coroutines.withContext
import java.io.File

/**
 * The engine's conversation, which is saved so that a restart need not read the chat again. The file is only a cache:
 * the [Transcript] has all that was said.
 */
class ChatCache(private val file: File) {
    private val writing = Mutex()
    private var conversation: Conversation? = null
    private var engine: Engine? = null
    private var isInStep = false

    /** `history` is asked for only if the conversation may not have it. */
    suspend fun conversationOn(current: Engine, history: suspend () -> List<Message>): Conversation {
        if (engine !== current || (!isInStep && current.model.isLiteRtLm)) close()
        val open = conversation ?: open(current, history)
        if (!isInStep && !current.model.isLiteRtLm) open.setHistory(history())
        isInStep = true
        return open
    }

    private suspend fun open(current: Engine, history: suspend () -> List<Message>): Conversation {
        val keepsCache = !current.model.isLiteRtLm
        val config = when {
            keepsCache -> ConversationConfig(dropsOldestTurns = true)
            else -> ConversationConfig(initialMessages = history())
        }
        val made = current.createConversation(config)
        conversation = made
        engine = current
        if (keepsCache) useFile { if (file.exists()) made.restore(file.path) }
        return made
    }

    /** After a stop or a failure the engine's history may differ from what was shown. */
    fun doubt() {
        isInStep = false
    }

    suspend fun save() {
        val open = conversation?.takeIf { engine?.isInitialized == true && engine?.model?.isLiteRtLm == false }
        if (open != null) useFile { open.save(file.path) }
    }

    fun close() {
        conversation?.close()
        conversation = null
        engine = null
        isInStep = false
    }

    suspend fun delete() = useFile { file.delete() }

    private suspend fun useFile(block: suspend () -> Unit) = writing.withLock {
        withContext(Dispatchers.IO) {
            try {
                block()
            } catch (_: JuncoException.Format) {
                file.delete()
            } catch (_: JuncoException) {
                // The chat is then read again, which is slower and no different.
            }
        }
    }
}
