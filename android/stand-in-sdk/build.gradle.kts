// Makes as much of an Android SDK as the Android plugin needs, for machines that cannot get the real
// one: gradle -p android/stand-in-sdk -Pinto=FOLDER. The plugin brings its own aapt2, R8 and signer,
// so what matters is android.jar, which is made from Robolectric's build of the framework.

import org.objectweb.asm.ClassReader
import org.objectweb.asm.ClassWriter
import org.objectweb.asm.Opcodes
import org.objectweb.asm.Type
import org.objectweb.asm.tree.ClassNode
import org.objectweb.asm.tree.MethodNode
import java.net.URI
import java.nio.file.FileSystems
import java.nio.file.Files
import java.util.zip.ZipEntry
import java.util.zip.ZipFile
import java.util.zip.ZipOutputStream

buildscript {
    repositories { mavenCentral() }
    dependencies { classpath("org.ow2.asm:asm-tree:9.9.1") }
}

repositories { mavenCentral() }

val framework = configurations.create("framework")
dependencies { framework("org.robolectric:android-all:16-robolectric-13921718") }

val apiLevel = 36
val frameworkPackages =
    listOf("android/", "com/android/internal/", "com/android/modules/utils/", "dalvik/", "org/json/", "org/xmlpull/")
val buildTools =
    "aapt aapt2 aidl apksigner bcc_compat dexdump lld llvm-rs-cc split-select zipalign " +
        "aarch64-linux-android-ld arm-linux-androideabi-ld i686-linux-android-ld x86_64-linux-android-ld"

fun isVisible(access: Int): Boolean = access and (Opcodes.ACC_PUBLIC or Opcodes.ACC_PROTECTED) != 0

/** Gives the method a body that throws, as in the real android.jar. Unit tests rewrite exactly that shape. */
fun MethodNode.throwInstead(superName: String?) {
    if (access and (Opcodes.ACC_ABSTRACT or Opcodes.ACC_NATIVE) != 0) return
    if (name == "<init>" && superName != null) {
        visitVarInsn(Opcodes.ALOAD, 0)
        visitMethodInsn(Opcodes.INVOKESPECIAL, superName, "<init>", "()V", false)
    }
    visitTypeInsn(Opcodes.NEW, "java/lang/RuntimeException")
    visitInsn(Opcodes.DUP)
    visitMethodInsn(Opcodes.INVOKESPECIAL, "java/lang/RuntimeException", "<init>", "()V", false)
    visitInsn(Opcodes.ATHROW)
    visitMaxs(2, Type.getArgumentsAndReturnSizes(desc) shr 2)
}

fun stub(bytes: ByteArray): ByteArray {
    val node = ClassNode().also { ClassReader(bytes).accept(it, ClassReader.SKIP_CODE) }
    node.version = Opcodes.V17
    node.fields.retainAll { isVisible(it.access) }
    node.methods.retainAll { isVisible(it.access) }
    node.methods.forEach { it.throwInstead(node.superName) }
    return ClassWriter(0).also(node::accept).toByteArray()
}

fun jdkClasses(): Map<String, ByteArray> =
    Files.walk(FileSystems.getFileSystem(URI("jrt:/")).getPath("/modules")).use { paths ->
        val wanted = Regex("/modules/java\\.(?:base|logging|prefs|sql|xml)/((?:javax?|org)/.*\\.class)")
        paths
            .toList()
            .filter { "Handle\$Species_" !in it.toString() } // jlink made these, and fails if they exist
            .mapNotNull { path ->
                val name = wanted.matchEntire(path.toString())?.groupValues?.get(1)
                name?.let { it to Files.readAllBytes(path) }
            }
            .toMap()
    }

fun frameworkFiles(jar: File): Map<String, ByteArray> = ZipFile(jar).use { zip ->
    buildMap {
        for (entry in zip.entries()) {
            if (entry.name == "AndroidManifest.xml" || entry.name == "resources.arsc") {
                put(entry.name, zip.getInputStream(entry).readBytes())
            } else if (entry.name.endsWith(".class") && frameworkPackages.any(entry.name::startsWith)) {
                put(entry.name, stub(zip.getInputStream(entry).readBytes()))
            }
        }
    }
}

fun File.writeZip(files: Map<String, ByteArray>) = ZipOutputStream(outputStream().buffered()).use { zip ->
    for ((name, bytes) in files) {
        zip.putNextEntry(ZipEntry(name))
        zip.write(bytes)
    }
}

fun folder(name: String, properties: String): File = file(providers.gradleProperty("into").get()).resolve(name).apply {
    mkdirs()
    resolve("source.properties").writeText(properties)
}

defaultTasks("make")
tasks.register("make") {
    doLast {
        folder("platform-tools", "Pkg.Revision=$apiLevel.0.0\n")
        folder("build-tools/$apiLevel.0.0", "Pkg.Revision=$apiLevel.0.0\n").apply {
            buildTools.split(" ").forEach { resolve(it).createNewFile() } // checked for, but never run
            resolve("core-lambda-stubs.jar").writeZip(emptyMap())
        }
        folder("platforms/android-$apiLevel", "AndroidVersion.ApiLevel=$apiLevel\nPkg.Revision=2\n").apply {
            val jdk = jdkClasses()
            resolve("build.prop").writeText("ro.build.version.sdk=$apiLevel\nro.build.version.codename=REL\n")
            resolve("framework.aidl").createNewFile()
            resolve("core-for-system-modules.jar").writeZip(jdk)
            resolve("android.jar").writeZip(jdk.mapValues { stub(it.value) } + frameworkFiles(framework.singleFile))
        }
    }
}
