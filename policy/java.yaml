# Java with Maven or Gradle. ~/.m2/settings.xml and ~/.gradle/gradle.properties stay closed.
version: 1
files:
  read:
    - ${JAVA_HOME}
    - ${MAVEN_HOME}
    - ${GRADLE_HOME}
    - ${SDKMAN_DIR:-~/.sdkman}/candidates
    - ${home}/.jdks
    - ${ASDF_DATA_DIR:-~/.asdf}/installs/java
    - ${MISE_DATA_DIR:-~/.local/share/mise}/installs/java
    - ${home}/.tool-versions
  # A host scope cannot point the tools at a private cache, so it gets the usual ones.
  write:
    - ${scope-home}/.m2/repository
    - ${scope-home}/.m2/wrapper
    - ${scope-home}/.gradle/caches
    - ${scope-home}/.gradle/daemon
    - ${scope-home}/.gradle/jdks
    - ${scope-home}/.gradle/native
    - ${scope-home}/.gradle/workers
    - ${scope-home}/.gradle/notifications
    - ${scope-home}/.gradle/wrapper
    - ${scope-home}/.gradle/.tmp
env:
  pass: [JAVA_HOME, MAVEN_HOME, GRADLE_HOME]
  set:
    # The JVM takes user.home from the user database, not from HOME. Its counters would go to
    # /tmp/hsperfdata_USER, which a JVM outside may already hold.
    JAVA_TOOL_OPTIONS: '-Duser.home="${cache}" -XX:+PerfDisableSharedMem'
    MAVEN_USER_HOME: ${cache}/.m2
    GRADLE_USER_HOME: ${cache}/.gradle
