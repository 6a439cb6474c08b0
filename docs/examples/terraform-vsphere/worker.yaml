machine:
  install:
    disk: /dev/sda
    # A stock installer would remove the agent and change the platform.
    image: ${INSTALLER}
