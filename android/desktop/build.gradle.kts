// The SDK for a desktop JVM: Java's decoders, and the native library of the machine that builds it.
plugins {
    alias(libs.plugins.kotlin.jvm)
    `maven-publish`
}

java {
    targetCompatibility = JavaVersion.VERSION_11
    sourceCompatibility = JavaVersion.VERSION_11
    withSourcesJar()
}
kotlin.coreLibrariesVersion = "2.2.21"

dependencies {
    api(project(":core"))
    implementation(libs.metadata.extractor)
}

tasks.processResources {
    dependsOn(":buildHostLibrary")
    from(rootDir.resolve("../build/libjunco_jni.so")) {
        into("dev/junco/desktop/${System.getProperty("os.name")}-${System.getProperty("os.arch")}".lowercase())
    }
}

publishing.publications.create<MavenPublication>("desktop") {
    artifactId = "junco-jvm"
    from(components["java"])
}
