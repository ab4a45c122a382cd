format: jb-book
root: book/intro
parts:
  - caption: The course
    chapters:
      - file: notebooks/solved/01_lecture_U0T4
        title: "Lecture: architectures and evaluation"
      - file: notebooks/solved/02_lab_U0L4
        title: "Lab: build a U-Net and an FID"
      - file: notebooks/solved/03_first_flow
      - file: notebooks/solved/07_diffusion_code
      - file: notebooks/solved/04_practice
      - file: notebooks/solved/05_samplers
      - file: notebooks/solved/06_problem_set
  - caption: Student's reference
    chapters:
      - file: book/glossary
      - file: docs/export
      - file: book/bibliography
  - caption: For your own research
    chapters:
      - file: docs/harness
      - file: docs/images
      - file: docs/warnings
      - file: docs/own-data
      - file: docs/benchmarks
  - caption: For contributors
    chapters:
      - file: docs/exercises
      - file: book/api
  # The term edition leaves this part out. It must come last.
  - caption: For instructors
    chapters:
      - file: docs/instructors
        title: Teaching the course
        sections:
          - file: docs/teaching-pack
          - file: book/teaching_pack/run-sheets
          - file: book/exam
          - file: docs/own-course
      - file: docs/marking
        sections:
          - file: docs/grading
